/* Pages that are still to be filled are inaccessible. Filling a page twice does no harm. */
#include "model/mm/paging.h"

#include "base/sys.h"
#include "intercept/gate.h"
#include "load/memory.h"
#include "model/fs/files.h"

#define STRETCH (16 * PAGE)
#define SMALLEST (4 * STRETCH)

static struct deferred {
    uint64_t start, end, offset;
    struct object file; /* as it was when mapped */
} deferred[16] PROGRAM_STATE;

static void fill(const struct deferred *whole, uint64_t start, uint64_t end)
{
    FOR_EACH_MAPPING(piece, start, MIN(end, whole->end)) {
        struct iovec pages = {(void *)piece.start, piece.end - piece.start};
        struct transfer transfer = {.vector = &pages, .count = 1, .size = pages.iov_len};
        sys(mprotect, pages.iov_base, pages.iov_len, READ_WRITE);
        file_read(&whole->file, whole->offset + piece.start - whole->start, &transfer);
        sys(mprotect, pages.iov_base, pages.iov_len, PROT_READ);
    }
}

static bool on_read_fault(uint64_t address)
{
    for (struct deferred *each = deferred; each < deferred + COUNT(deferred); each++) {
        if (address < each->start || address >= each->end || !mappings_at(address))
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

static bool is_known_whole(const struct object *file)
{
    if (file->file.is_written || !file->node)
        return false;
    for (uint32_t i = 0; i < file->node->message_count; i++)
        if (model.world->messages[file->node->first_message + i].flags & MESSAGE_HOLE)
            return false;
    return true;
}

bool paging_defer(struct mapping mapping, const struct object *file, uint64_t offset)
{
    struct deferred *slot = deferred;
    while (slot < deferred + COUNT(deferred) && !mappings_are_free(slot->start, slot->end))
        slot++;
    mapping.end = ROUND_UP(mapping.end, PAGE);
    if (!gate_handlers.read_fault || mapping.protection != PROT_READ ||
        mapping.end - mapping.start < SMALLEST || slot == deferred + COUNT(deferred) ||
        !is_known_whole(file) || is_error(memory_map(mapping, ANONYMOUS, -1, 0)))
        return false;
    sys(mprotect, mapping.start, mapping.end - mapping.start, PROT_NONE);
    *slot = (struct deferred){mapping.start, mapping.end, offset, *file};
    return true;
}

void paging_settle(uint64_t start, uint64_t size)
{
    for (struct deferred *each = deferred; each < deferred + COUNT(deferred); each++) {
        if (start >= each->end || (start < each->start && size <= each->start - start))
            continue;
        fill(each, each->start, each->end);
        each->start = each->end = 0;
    }
}
