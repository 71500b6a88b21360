/* Shared memory among the real processes of a run. */
#include "model/mm/forking.h"

#include "base/arena.h"
#include "base/sys.h"
#include "load/memory.h"
#include "model/mm/mapping.h"
#include "model/mm/views.h"

static void share(struct mapping piece)
{
    uint64_t size = piece.end - piece.start;
    long memory = sys(mmap, 0, size, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    must(is_error(memory) ? INCONCLUSIVE : 0);
    sys(mprotect, piece.start, size, PROT_READ);
    copy_used_pages((void *)memory, (void *)piece.start, size);
    sys(mremap, memory, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, piece.start);
    sys(mprotect, piece.start, size, piece.protection);
    piece.is_aliased = true;
    mappings_set(piece);
}

void forking_share_memory(void)
{
    FOR_EACH_MAPPING(piece, 0, RUNTIME_START)
        if (piece.kind == MAPPING_SHARED && !piece.is_aliased && !piece.is_read_only)
            share(piece);
}

void forking_start_memory(void)
{
    current_process->memory = (struct address_space){
        .writable_limit = mappings_writable_size() + MEMORY_ALLOWANCE, .is_modelled = true};
}

static long save(const void *unused)
{
    return (void)unused, views_save_memory(0, RUNTIME_START), 0;
}

void forking_save_views(void)
{
    kernel_attempt(save, NULL);
}

static long fill(const void *unused)
{
    FOR_EACH_MAPPING(piece, 0, RUNTIME_START) {
        struct inode *inode = piece.file;
        if (piece.kind != MAPPING_SHARED || !inode || !inode_is(inode, S_IFREG) ||
            !inode->content.is_written)
            continue;
        if (!piece.is_past_end)
            views_fill(piece);
        views_fit(inode);
    }
    return (void)unused, 0;
}

void forking_fill_views(void)
{
    kernel_attempt(fill, NULL);
}
