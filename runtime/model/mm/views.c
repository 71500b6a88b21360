/* Copying between a file's content and its mappings. */
#include "model/mm/views.h"

#include "load/memory.h"
#include "model/fs/content.h"
#include "model/mm/paging.h"

/* Sets piece to the part of each mapping of the inode that shows this range of it. */
#define FOR_EACH_VIEW(piece, inode, offset, size)                                                  \
    for (struct mapping whole = {0}, piece;                                                        \
         (inode)->content.is_mapped && mappings_next(&whole, RUNTIME_START);)                      \
        if (whole.file == (inode) && cut(whole, offset, size, &piece))

struct clean_page {
    struct clean_page *next;
    uint64_t start;
};

static bool cut(struct mapping whole, uint64_t offset, uint64_t size, struct mapping *piece)
{
    uint64_t first = MAX(whole.start - whole.origin, offset);
    uint64_t end =
        MIN(whole.end - whole.origin, size > UINT64_MAX - offset ? UINT64_MAX : offset + size);
    *piece = whole;
    piece->start = whole.origin + first;
    piece->end = whole.origin + end;
    return first < end;
}

static bool is_regular(const struct inode *inode)
{
    return inode && inode_is(inode, S_IFREG);
}

static void save(struct mapping piece)
{
    struct inode *inode = piece.file;
    if (piece.kind != MAPPING_SHARED || !(piece.protection & PROT_WRITE) || piece.is_read_only ||
        !is_regular(inode) || !cut(piece, 0, content_size(inode), &piece))
        return;
    struct transfer transfer = transfer_of_kernel((void *)piece.start, piece.end - piece.start);
    transfer.position = piece.start - piece.origin;
    content_write(inode, &transfer);
}

void views_save(struct inode *inode, uint64_t offset, uint64_t size)
{
    FOR_EACH_VIEW(piece, inode, offset, size)
        save(piece);
}

void views_save_memory(uint64_t start, uint64_t size)
{
    if (!current_process->memory.has_file_views || start >= RUNTIME_START)
        return;
    FOR_EACH_MAPPING(piece, start, start + ROUND_UP(MIN(size, RUNTIME_START), PAGE))
        save(piece);
}

void views_fill(struct mapping piece)
{
    uint64_t start = ROUND_DOWN(piece.start, PAGE), pages = ROUND_UP(piece.end, PAGE) - start;
    bool unlocks = !(piece.protection & PROT_WRITE);
    paging_settle(start, pages);
    if (unlocks)
        memory_backend->protect(start, pages, READ_WRITE);
    memset((void *)piece.start, 0, piece.end - piece.start);
    bool is_known =
        !is_regular(piece.file) || content_fill(piece.file, piece.start - piece.origin,
                                                (void *)piece.start, piece.end - piece.start);
    if (unlocks)
        memory_backend->protect(start, pages, piece.protection);
    must(is_known ? 0 : INCONCLUSIVE);
}

static void set_access(struct mapping piece, int protection, bool is_past_end)
{
    piece.withheld = is_past_end ? piece.protection : 0;
    piece.protection = protection;
    piece.is_past_end = is_past_end;
    paging_settle(piece.start, is_past_end ? piece.end - piece.start : 0);
    memory_backend->protect(piece.start, piece.end - piece.start, protection);
    mappings_set(piece);
}

void views_fit(struct inode *inode)
{
    if (!is_regular(inode) || inode->content.is_lost || !current_process->memory.is_modelled)
        return;
    uint64_t end = ROUND_UP(content_size(inode), PAGE);
    FOR_EACH_VIEW(piece, inode, end, UINT64_MAX)
        if (!piece.is_past_end)
            set_access(piece, PROT_NONE, true);
    FOR_EACH_VIEW(piece, inode, 0, end) {
        if (!piece.is_past_end)
            continue;
        set_access(piece, piece.withheld, false);
        piece.protection = piece.withheld;
        views_fill(piece);
    }
}

static bool is_clean(struct mapping piece, uint64_t page)
{
    uint8_t content[PAGE] = {0};
    paging_settle(page, PAGE);
    if (!(piece.protection & PROT_READ))
        memory_backend->protect(page, PAGE, PROT_READ);
    bool is_same = content_fill(piece.file, page - piece.origin, content, PAGE) &&
                   !memcmp(content, (void *)page, PAGE);
    if (!(piece.protection & PROT_READ))
        memory_backend->protect(page, PAGE, piece.protection);
    return is_same;
}

void views_prepare(struct inode *inode, uint64_t offset, uint64_t size)
{
    struct address_space *space = &current_process->memory;
    space->clean_pages = NULL;
    FOR_EACH_VIEW(piece, inode, offset, size) {
        if (!space->is_modelled || piece.kind != MAPPING_FILE || piece.is_past_end)
            continue;
        for (uint64_t page = ROUND_DOWN(piece.start, PAGE); page < piece.end; page += PAGE) {
            if (!is_clean(piece, page))
                continue;
            struct clean_page *clean = kernel_allocate_block(sizeof *clean);
            *clean = (struct clean_page){space->clean_pages, page};
            space->clean_pages = clean;
        }
    }
}

static void fill_clean_pages(struct address_space *space)
{
    for (struct clean_page *clean; (clean = space->clean_pages);) {
        FOR_EACH_MAPPING(piece, clean->start, clean->start + PAGE)
            views_fill(piece);
        space->clean_pages = clean->next;
        kernel_free_block(clean, sizeof *clean);
    }
}

void views_update(struct inode *inode, uint64_t offset, uint64_t size, uint64_t old_size)
{
    if (!inode->content.is_mapped || !current_process->memory.is_modelled)
        return;
    FOR_EACH_VIEW(piece, inode, offset, size)
        if (piece.kind == MAPPING_SHARED && !piece.is_past_end)
            views_fill(piece);
    fill_clean_pages(&current_process->memory);
    if (content_size(inode) != old_size)
        views_fit(inode);
}

bool views_may_write(const struct inode *inode)
{
    FOR_EACH_VIEW(piece, inode, 0, UINT64_MAX)
        if (piece.kind == MAPPING_SHARED && !piece.is_read_only)
            return true;
    return false;
}
