/* Anonymous memory is shared by a fork, so each process knows of its own. Files are in a table. */
#include "record/segments.h"

#include "record/log.h"
#include "record/tree.h"

/* In a segment's number. The numbers of anonymous memory count up. */
#define OF_FILE (1UL << 63)
#define PROBE_LIMIT 64

enum file_flag {
    FILE_WRITABLE = 1,
    FILE_SHARED = 2,
};

static uint64_t last_anonymous_at_fork;

uint64_t segment_add_anonymous(void)
{
    tree_open();
    return __atomic_add_fetch(&tree->last_anonymous, 1, __ATOMIC_SEQ_CST);
}

/* Finds or adds it. A file for which there is no room counts as written by others. */
static struct shared_file *file_of(uint64_t segment)
{
    static struct shared_file overflow = {.flags = FILE_WRITABLE | FILE_SHARED};
    for (uint64_t i = 0; i < PROBE_LIMIT; i++) {
        struct shared_file *file = &tree->files[(segment + i) % COUNT(tree->files)];
        if (!file->segment)
            __sync_bool_compare_and_swap(&file->segment, 0, segment);
        if (file->segment == segment)
            return file;
    }
    return &overflow;
}

static void add_flags(struct shared_file *file, uint32_t flags)
{
    uint32_t old = __atomic_fetch_or(&file->flags, flags, __ATOMIC_SEQ_CST);
    if (flags & ~old && (old | flags) & FILE_WRITABLE)
        __atomic_add_fetch(&tree->changes, 1, __ATOMIC_SEQ_CST);
}

uint64_t segment_add_file(uint64_t identity, bool is_writable)
{
    tree_open();
    struct shared_file *file = file_of(identity | OF_FILE);
    uint32_t own = event_log.process + 1;
    __sync_bool_compare_and_swap(&file->first_process, 0, own);
    add_flags(file, is_writable * FILE_WRITABLE | (file->first_process != own) * FILE_SHARED);
    return identity | OF_FILE;
}

void segments_share_all(void)
{
    last_anonymous_at_fork = tree->last_anonymous;
    FOR_EACH_SEGMENT(piece)
    if (piece.segment & OF_FILE)
        add_flags(file_of(piece.segment), FILE_SHARED);
}

static bool has_flags(uint64_t segment, uint32_t flags)
{
    if (segment & OF_FILE)
        return (file_of(segment)->flags & flags) == flags;
    return segment && segment <= last_anonymous_at_fork;
}

bool segment_needs_lock(uint64_t segment)
{
    return has_flags(segment, FILE_WRITABLE);
}

bool segment_is_shared(uint64_t segment)
{
    return has_flags(segment, FILE_WRITABLE | FILE_SHARED);
}
