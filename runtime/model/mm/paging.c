/* Pages that are still to be filled are inaccessible. Filling a page twice does no harm. */
#include "model/mm/paging.h"

#include "intercept/gate.h"
#include "load/memory.h"
#include "model/fs/content.h"

#define STRETCH (16 * PAGE)
#define SMALLEST (4 * STRETCH)

struct deferred_mapping {
    struct deferred_mapping *next;
    uint64_t start, end;
    const void *file;
};

static void fill(const struct deferred_mapping *whole, uint64_t start, uint64_t end)
{
    FOR_EACH_MAPPING(piece, start, MIN(end, whole->end)) {
        uint64_t size = piece.end - piece.start;
        if (piece.file != whole->file || piece.protection != PROT_READ)
            continue;
        memory_backend->protect(piece.start, size, READ_WRITE);
        content_fill(piece.file, piece.start - piece.origin, (void *)piece.start, size);
        memory_backend->protect(piece.start, size, PROT_READ);
    }
}

static bool on_read_fault(uint64_t address)
{
    const struct mapping *mapping = mappings_at(address);
    for (struct deferred_mapping *each = current_process->memory.deferred; each;
         each = each->next) {
        if (address < each->start || address >= each->end || !mapping ||
            mapping->file != each->file || mapping->protection != PROT_READ)
            continue;
        uint64_t start = each->start + ROUND_DOWN(address - each->start, STRETCH);
        fill(each, start, start + STRETCH);
        return true;
    }
    return false;
}

void paging_start(void)
{
    gate_handlers.read_fault = on_read_fault;
}

bool paging_defer(struct mapping mapping)
{
    const struct inode *inode = mapping.file;
    struct deferred_mapping **list = &current_process->memory.deferred;
    while (*list && mappings_are_free((*list)->start, (*list)->end))
        *list = (*list)->next;
    if (!gate_handlers.read_fault || mapping.protection != PROT_READ ||
        mapping.end - mapping.start < SMALLEST || inode->content.is_written ||
        !content_is_whole(inode) || is_error(memory_map(mapping, ANONYMOUS, -1, 0)))
        return false;
    memory_backend->protect(mapping.start, mapping.end - mapping.start, PROT_NONE);
    *list = NEW(struct deferred_mapping, *list, mapping.start, mapping.end, inode);
    return true;
}

void paging_settle(uint64_t start, uint64_t size)
{
    for (struct deferred_mapping **link = &current_process->memory.deferred; *link && size;) {
        struct deferred_mapping *each = *link;
        if (start >= each->end || (start < each->start && size <= each->start - start)) {
            link = &each->next;
        } else {
            fill(each, each->start, each->end);
            *link = each->next;
        }
    }
}
