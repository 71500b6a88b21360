/* Address allocation, and the memory calls that recording, replay and the model share. */
#include "load/memory.h"

#include <sys/shm.h>

#include "base/report.h"
#include "base/sys.h"
#include "load/announcement.h"

#define LOWEST_MAPPING 0x10000
#define LOW_START (1UL << 30) /* the kernel's range for MAP_32BIT */
#define LOW_END (1UL << 31)
#define STACK_LIMIT (1UL << 30)

static struct {
    uint64_t slots_used;
    uint64_t cursor; /* next fit: freed addresses are used again as late as possible */
    uint64_t heap_size;
    uint64_t stack_size;
    bool diverged;
} memory PROGRAM_STATE;

static long direct_map(uint64_t start, uint64_t size, int protection, int flags, int fd,
                       uint64_t offset)
{
    flags = (flags & ~(MAP_FIXED_NOREPLACE | MAP_32BIT | MAP_GROWSDOWN)) | MAP_FIXED;
    return sys(mmap, start, size, protection, flags, fd, offset);
}

static long direct_unmap(uint64_t start, uint64_t size)
{
    return sys(munmap, start, size);
}

static long direct_protect(uint64_t start, uint64_t size, int protection)
{
    return sys(mprotect, start, size, protection);
}

static long direct_discard(uint64_t start, uint64_t size)
{
    return sys(madvise, start, size, MADV_DONTNEED);
}

static long direct_resize_heap(uint64_t old_end, uint64_t new_end)
{
    if (new_end < old_end)
        return direct_unmap(new_end, old_end - new_end);
    return direct_map(old_end, new_end - old_end, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

const struct memory_backend memory_direct = {direct_map, direct_unmap, direct_protect,
                                             direct_discard, direct_resize_heap};
const struct memory_backend *memory_backend = &memory_direct;

static uint64_t next_slot(void)
{
    return address_map_loader() + SLOT_SIZE / 2 + memory.slots_used * SLOT_SIZE;
}

uint64_t memory_heap_end(void)
{
    return address_map.heap + ROUND_UP(memory.heap_size, PAGE);
}

void memory_diverge(void)
{
    if (!memory.diverged)
        memory.cursor = address_map.diverged;
    memory.diverged = true;
    announcement_diverge();
}

static bool is_programs(uint64_t start, uint64_t size)
{
    return start % PAGE == 0 && start < RUNTIME_START && size <= RUNTIME_START - start;
}

static long first_fit(uint64_t start, uint64_t end, uint64_t size)
{
    while (start < end && size <= end - start) {
        if (mappings_are_free(start, start + size))
            return start;
        start = mappings_from(start)->end;
    }
    return -ENOMEM;
}

static long place_anywhere(uint64_t size)
{
    uint64_t end = memory.diverged ? address_map.diverged_end : address_map.diverged;
    long start = first_fit(MAX(memory.cursor, address_map.mappings), end, size);
    if (is_error(start) && !memory.diverged)
        start = first_fit(address_map.mappings, end, size);
    if (!is_error(start))
        memory.cursor = start + size;
    return start;
}

long memory_place(uint64_t hint, uint64_t size, int flags, bool is_object)
{
    bool fixed = flags & (MAP_FIXED | MAP_FIXED_NOREPLACE);
    if (!size || (fixed && hint % PAGE))
        return -EINVAL;
    if (size > RUNTIME_START || mappings_are_full())
        return -ENOMEM;
    size = ROUND_UP(size, PAGE);
    hint = ROUND_DOWN(hint, PAGE);
    if (fixed && !is_programs(hint, size))
        return -ENOMEM;
    if (flags & MAP_FIXED_NOREPLACE && !mappings_are_free(hint, hint + size))
        return -EEXIST;
    if (fixed)
        return hint;
    if (hint >= LOWEST_MAPPING && hint < address_map.slots && size <= address_map.slots - hint &&
        mappings_are_free(hint, hint + size))
        return hint;
    if (flags & MAP_32BIT)
        return first_fit(LOW_START, LOW_END, size);
    if (!is_object || size > SLOT_SIZE / 2 || next_slot() >= address_map.heap)
        return place_anywhere(size);
    memory.slots_used++;
    return next_slot() - SLOT_SIZE / 2;
}

enum mapping_kind memory_kind(int flags)
{
    if ((flags & MAP_TYPE) != MAP_PRIVATE)
        return MAPPING_SHARED;
    return flags & MAP_ANONYMOUS ? MAPPING_ANONYMOUS : MAPPING_FILE;
}

long memory_map(struct mapping mapping, int flags, int fd, uint64_t offset)
{
    mapping.end = ROUND_UP(mapping.end, PAGE);
    mapping.is_stack = flags & MAP_STACK;
    long result = memory_backend->map(mapping.start, mapping.end - mapping.start,
                                      mapping.protection, flags, fd, offset);
    if (is_error(result))
        return result;
    mappings_set(mapping);
    /* Replay maps at recorded addresses, and the model must not hand their slots out again. */
    while (mapping.start >= next_slot() && mapping.start < address_map.heap)
        memory.slots_used++;
    return result;
}

void memory_clear(void)
{
    memory_munmap(0, RUNTIME_START);
    memset(&memory, 0, sizeof memory);
    announcement_forget();
}

void memory_set_stack(uint64_t size)
{
    size = ROUND_UP(MIN(size, STACK_LIMIT), PAGE);
    if (size <= memory.stack_size)
        return;
    struct mapping more = mapping_of(address_map.stack_top - size,
                                     address_map.stack_top - memory.stack_size, READ_WRITE, 0);
    require(memory_map(more, ANONYMOUS, -1, 0), "map the program's stack");
    memory.stack_size = size;
}

long memory_munmap(uint64_t start, uint64_t size)
{
    if (start % PAGE || !size || start > USER_END || size > USER_END - start)
        return -EINVAL;
    if (mappings_are_full())
        return -ENOMEM;
    /* To the program, the runtime's addresses appear unmapped. */
    uint64_t end = MIN(start + ROUND_UP(size, PAGE), RUNTIME_START);
    long result = start < end ? memory_backend->unmap(start, end - start) : 0;
    if (start < end && !result)
        mappings_remove(start, end);
    return result;
}

static long check_range(uint64_t start, uint64_t size)
{
    if (start % PAGE)
        return -EINVAL;
    bool mapped = is_programs(start, size) && mappings_cover(start, start + ROUND_UP(size, PAGE));
    return mapped && !mappings_are_full() ? 0 : -ENOMEM;
}

long memory_mprotect(uint64_t start, uint64_t size, int protection)
{
    long result = check_range(start, size);
    if (result || !size)
        return result;
    uint64_t end = start + ROUND_UP(size, PAGE);
    if (protection & PROT_GROWSDOWN)
        start = mappings_at(start)->start;
    protection &= ~PROT_GROWSDOWN;
    if (protection & ~(READ_WRITE | PROT_EXEC))
        return -EINVAL;
    result = memory_backend->protect(start, end - start, protection);
    if (!result)
        mappings_protect(start, end, protection);
    return result;
}

long memory_madvise(uint64_t start, uint64_t size, int advice)
{
    if (advice == CHECKER_ADVICE)
        announcement_hear(start, size);
    /* MADV_PAGEOUT is the last advice of Linux 5.11. Later ones change contents or protection. */
    if (advice < 0 || advice > MADV_PAGEOUT || advice == MADV_REMOVE || advice == MADV_WIPEONFORK)
        return -EINVAL;
    long result = check_range(start, size);
    /* Other advice may be ignored, and has to be: MADV_FREE is not deterministic. */
    if (result || advice != MADV_DONTNEED)
        return result;
    FOR_EACH_MAPPING(piece, start, start + ROUND_UP(size, PAGE))
        if (piece.kind == MAPPING_ANONYMOUS)
            memory_backend->discard(piece.start, piece.end - piece.start);
    return 0;
}

long memory_brk(uint64_t end)
{
    uint64_t old_end = memory_heap_end(), new_end = ROUND_UP(end, PAGE);
    if (end < address_map.heap || end > address_map.mappings ||
        (new_end != old_end && is_error(memory_backend->resize_heap(old_end, new_end))))
        return address_map.heap + memory.heap_size;
    if (new_end > old_end)
        mappings_set(mapping_of(old_end, new_end, READ_WRITE, MAPPING_ANONYMOUS));
    else if (new_end < old_end)
        mappings_remove(new_end, old_end);
    memory.heap_size = end - address_map.heap;
    return end;
}

long memory_place_remap(const struct call *call)
{
    uint64_t start = call->args[0], old_size = call->args[1], new_size = call->args[2];
    int flags = call->args[3];
    if (start % PAGE || !old_size || !new_size || flags & ~(MREMAP_MAYMOVE | MREMAP_FIXED) ||
        flags == MREMAP_FIXED)
        return -EINVAL;
    if (check_range(start, old_size))
        return -EFAULT;
    if (flags & MREMAP_FIXED)
        return memory_place(call->args[4], new_size, MAP_FIXED, false);
    old_size = ROUND_UP(old_size, PAGE);
    if (new_size <= old_size)
        return start;
    bool is_last = start + old_size == memory.cursor;
    if (is_last && new_size < RUNTIME_START) {
        long next = place_anywhere(ROUND_UP(new_size, PAGE) - old_size);
        if ((uint64_t)next == start + old_size)
            return start;
    }
    return flags & MREMAP_MAYMOVE ? memory_place(0, new_size, 0, false) : -ENOMEM;
}

long memory_remap(const struct call *call, uint64_t target)
{
    uint64_t start = call->args[0];
    struct mapping moved = *mappings_at(start);
    int flags = target == start ? 0 : MREMAP_MAYMOVE | MREMAP_FIXED;
    long result = sys(mremap, start, call->args[1], call->args[2], flags, target);
    if (is_error(result))
        return result;
    mappings_remove(start, start + ROUND_UP(call->args[1], PAGE));
    moved.origin += moved.file || moved.binary || moved.segment ? target - start : 0;
    moved.start = target;
    moved.end = target + ROUND_UP(call->args[2], PAGE);
    mappings_set(moved);
    return result;
}

long memory_place_segment(const struct call *call, uint64_t size)
{
    /* A gap on either side keeps it a mapping of its own, which is how shmdt finds its end. */
    if (call->args[1])
        return memory_place(ROUND_DOWN(call->args[1], PAGE), size, MAP_FIXED_NOREPLACE, false);
    long start = memory_place(0, size + 2 * PAGE, 0, false);
    return is_error(start) ? start : start + PAGE;
}

struct mapping memory_segment(const struct call *call, uint64_t start, uint64_t size)
{
    int protection = call->args[2] & SHM_RDONLY ? PROT_READ : READ_WRITE;
    return mapping_of(start, start + size, protection, MAPPING_SHARED);
}

long memory_shmdt(uint64_t start)
{
    const struct mapping *segment = mappings_at(start);
    return segment && segment->kind == MAPPING_SHARED ? memory_munmap(start, segment->end - start)
                                                      : -EINVAL;
}
