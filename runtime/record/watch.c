/* Watching shared mappings by the hash of each page. */
#include "record/watch.h"

#include "base/arena.h"
#include "base/sys.h"
#include "load/mappings.h"
#include "record/dirty.h"
#include "record/pages.h"
#include "record/segments.h"
#include "record/sharing.h"

#define WATCHED_LIMIT 65536
/* A larger System V segment that recorded processes share is taken to be theirs alone. */
#define LARGEST_OF_TREE (16UL << 20)
/* Hashing a page takes well under a microsecond. Each call earns a budget of a few pages, and more
 * if it blocked, so a large mapping is scanned less often and never dominates the cost. */
#define PAGES_PER_CALL 16
#define IDLE_PER_PAGE (2 * MICROSECOND)
/* While a process that takes turns hashes, the others wait. */
#define IDLE_PER_PAGE_IN_TURNS (100 * MICROSECOND)

static struct {
    struct watched {
        uint64_t address, hash;
    } *pages;
    size_t count, budget;
    const void *written[1024]; /* files that the process has opened for writing, by their hash */
} watch;

bool watch_is_active(void)
{
    return watch.count;
}

static void forget(uint64_t start, uint64_t size)
{
    size_t kept = 0;
    for (size_t i = 0; i < watch.count; i++)
        if (watch.pages[i].address - start >= size)
            watch.pages[kept++] = watch.pages[i];
    watch.count = kept;
}

void watch_add(uint64_t start, uint64_t size)
{
    forget(start, size);
    if (size / PAGE > WATCHED_LIMIT - watch.count)
        return;
    watch.pages = watch.pages ?: arena_private(WATCHED_LIMIT * sizeof *watch.pages);
    for (uint64_t address = start; address < start + size; address += PAGE)
        watch.pages[watch.count++] = (struct watched){address, dirty_unlogged_hash(address)};
}

static bool is_watched(uint64_t address)
{
    for (size_t i = 0; i < watch.count; i++)
        if (watch.pages[i].address == address)
            return true;
    return false;
}

void *watch_identity(const struct stat *status)
{
    return (void *)hash_step(hash_step(0, status->st_dev), status->st_ino);
}

static const void **written_slot(const void *file)
{
    return &watch.written[(uint64_t)file % COUNT(watch.written)];
}

void watch_opened_for_writing(const struct stat *status)
{
    const void *file = *written_slot(watch_identity(status)) = watch_identity(status);
    FOR_EACH_MAPPING(piece, 0, RUNTIME_START)
        if (piece.file == file && !is_watched(piece.start))
            watch_add(piece.start, piece.end - piece.start);
}

void watch_follow(const struct call *call)
{
    const uint64_t *args = call->args;
    if (call->number == SYS_munmap) {
        forget(args[0], args[1]);
    } else if (call->number == SYS_mmap) {
        /* Caches of fonts and locales are shared too, but opened read-only, and never change. */
        bool is_shared_file = !(args[3] & MAP_ANONYMOUS) && (args[3] & MAP_TYPE) != MAP_PRIVATE;
        forget(call->result, args[1]);
        const void *file = mappings_at(call->result)->file;
        if ((is_shared_file && sys(fcntl, args[4], F_GETFL) & O_RDWR) ||
            (file && *written_slot(file) == file))
            watch_add(call->result, ROUND_UP(args[1], PAGE));
    } else if (call->number == SYS_mremap && is_watched(args[0])) {
        forget(args[0], args[1]);
        watch_add(call->result, ROUND_UP(args[2], PAGE));
    }
}

void watch_note_changes(uint64_t idle)
{
    watch.budget +=
        PAGES_PER_CALL + idle / (sharing_is_active() ? IDLE_PER_PAGE_IN_TURNS : IDLE_PER_PAGE);
    if (watch.budget < watch.count)
        return;
    watch.budget = 0;
    FOR_EACH_SEGMENT(piece)
    if (!piece.file && piece.end - piece.start > LARGEST_OF_TREE &&
        segment_is_shared(piece.segment))
        forget(piece.start, piece.end - piece.start);
    for (struct watched *page = watch.pages; page < watch.pages + watch.count; page++) {
        uint64_t hash = dirty_unlogged_hash(page->address);
        if (hash != page->hash)
            page_log(page->address);
        page->hash = hash;
    }
}
