/* Bump allocation in the runtime's part of the address space. */
#include "base/arena.h"

#include "base/report.h"
#include "base/sys.h"

#define SHARED_PLACES ((SHARED_END - SHARED_START) / 2 >> 28)

static uint64_t scratch_used;
size_t arena_state_used PROGRAM_STATE;

static void *map_at(uint64_t address, size_t size, int flags, int fd, uint64_t offset)
{
    flags |= MAP_NORESERVE | MAP_FIXED_NOREPLACE;
    long result = sys(mmap, address, size, PROT_READ | PROT_WRITE, flags, fd, offset);
    return (void *)require(result, "reserve memory for the runtime");
}

/* Shared memory is not restored after a run, so its address is randomised against wild writes. Only
 * high bits of the address vary, so that caches behave the same each time. */
static uint64_t shared_start(void)
{
    static uint64_t start;
    return start = start ?: SHARED_START + (hash_step(0, sys_now()) % SHARED_PLACES << 28);
}

static void *map_next(size_t size, int flags, int fd, uint64_t offset)
{
    size = ROUND_UP(MAX(size, 1), PAGE);
    uint64_t address = (flags & MAP_SHARED ? shared_start() : SCRATCH_START) + scratch_used;
    scratch_used += size + PAGE;
    return map_at(address, size, flags, fd, offset);
}

void *arena_private(size_t size)
{
    return map_next(size, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

void *arena_shared(size_t size)
{
    return map_next(size, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

void *arena_file(size_t size, int fd, uint64_t offset)
{
    return map_next(size, MAP_SHARED, fd, offset);
}

void arena_open_state(void)
{
    map_at(STATE_ARENA_START, STATE_ARENA_SIZE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

void *arena_state(size_t size)
{
    if (size > STATE_ARENA_SIZE - arena_state_used)
        return NULL;
    void *memory = (void *)STATE_ARENA_START + arena_state_used;
    arena_state_used += ROUND_UP(size, 16);
    return memory;
}

void copy_used_pages(uint8_t *to, const uint8_t *from, size_t size)
{
    for (size_t at = 0; at < size; at += PAGE)
        if (from[at] || memcmp(from + at, from + at + 1, PAGE - 1))
            memcpy(to + at, from + at, PAGE);
}

void arena_share_state(void)
{
    long size = STATE_ARENA_SIZE, flags = MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE;
    long memory = require(sys(mmap, 0, size, PROT_READ | PROT_WRITE, flags, -1, 0), "share memory");
    copy_used_pages((void *)memory, (void *)STATE_ARENA_START, arena_state_used);
    require(sys(mremap, memory, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, STATE_ARENA_START),
            "share memory");
}
