/* mremap with an old size of 0 makes a second mapping of shared memory. */
#include "load/aliases.h"

#include "base/arena.h"
#include "base/report.h"
#include "base/sys.h"
#include "load/memory.h"

static bool has_aliases PROGRAM_STATE;

#define FOR_EACH_SHARED(piece, shown)                                                              \
    FOR_EACH_MAPPING(piece, 0, RUNTIME_START)                                                      \
        if (piece.file == (shown) && piece.kind == MAPPING_SHARED)

static void copy_pages(uint8_t *memory, struct mapping piece)
{
    sys(mprotect, piece.start, piece.end - piece.start, PROT_READ);
    copy_used_pages(memory + piece.start - piece.origin, (void *)piece.start,
                    piece.end - piece.start);
}

/* Moves all shared mappings of the file to new memory. The range of the added one is not copied
 * where an older one shows it. */
static void rebuild(const void *file, struct mapping added, const struct memory_backend *backend)
{
    uint64_t size = 0;
    FOR_EACH_SHARED(piece, file)
        size = MAX(size, piece.end - piece.origin);
    uint8_t *memory = (uint8_t *)require(
        sys(mmap, 0, size, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
        "make shared memory");
    copy_pages(memory, added);
    FOR_EACH_SHARED(piece, file) {
        if (piece.start >= added.start && piece.end <= added.end)
            continue;
        /* What the added one had here may be older. */
        if (added.end)
            sys(madvise, memory + piece.start - piece.origin, piece.end - piece.start, MADV_REMOVE);
        copy_pages(memory, piece);
    }
    FOR_EACH_SHARED(piece, file) {
        uint64_t length = piece.end - piece.start;
        backend->map(piece.start, length, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1,
                     0);
        require(sys(mremap, memory + piece.start - piece.origin, 0, length,
                    MREMAP_MAYMOVE | MREMAP_FIXED, piece.start),
                "map shared memory again");
        sys(mprotect, piece.start, length, piece.protection);
        piece.is_aliased = true;
        mappings_set(piece);
    }
    sys(munmap, memory, size);
}

void aliases_join(struct mapping added)
{
    uint64_t first = added.start - added.origin, end = added.end - added.origin;
    if (added.kind != MAPPING_SHARED || !added.file)
        return;
    FOR_EACH_SHARED(piece, added.file) {
        if (piece.origin != added.origin && piece.start - piece.origin < end &&
            first < piece.end - piece.origin && !(piece.is_read_only && added.is_read_only)) {
            has_aliases = true;
            return rebuild(added.file, added, memory_backend);
        }
    }
}

static bool is_first_of_its_file(struct mapping mapping)
{
    FOR_EACH_MAPPING(piece, 0, mapping.start)
        if (piece.file == mapping.file && piece.is_aliased)
            return false;
    return true;
}

void aliases_unshare(void)
{
    if (has_aliases)
        FOR_EACH_MAPPING(piece, 0, RUNTIME_START)
            if (piece.is_aliased && is_first_of_its_file(piece))
                rebuild(piece.file, (struct mapping){0}, &memory_direct);
}
