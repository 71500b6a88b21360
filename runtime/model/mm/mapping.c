/* Mapped files are private copies of the model's files, so no mapping reaches a real one. */
#include "model/mm/mapping.h"

#include "base/plan.h"
#include "load/launch.h"
#include "load/memory.h"
#include "load/overlay.h"
#include "intercept/thread.h"
#include "model/fs/files.h"
#include "model/mm/paging.h"

/* A kernel with the default overcommit policy refuses this much at once on any usual machine. */
#define ABSURD_SIZE (1UL << 40)

static uint64_t writable_limit PROGRAM_STATE;

void mapping_diverge(void)
{
    writable_limit = mappings_writable_size() + MEMORY_ALLOWANCE;
}

/* Over the limit the run is inconclusive: a real machine might or might not have the memory. */
static void charge(uint64_t size)
{
    if (size >= ABSURD_SIZE)
        model_fail(-ENOMEM);
    if (mappings_writable_size() + size > writable_limit)
        model_fail(UNANSWERABLE);
}

static long checked(long result)
{
    return result == -ENOMEM ? UNANSWERABLE : result;
}

static long map_copy(struct mapping mapping, const struct object *object, uint64_t offset)
{
    int protection = mapping.protection;
    struct iovec whole = {(void *)mapping.start, ROUND_UP(mapping.end - mapping.start, PAGE)};
    struct transfer transfer = {.vector = &whole, .count = 1, .size = whole.iov_len};
    mapping.protection = READ_WRITE;
    long result = memory_map(mapping, ANONYMOUS, -1, 0);
    if (is_error(result) || file_read(object, offset, &transfer) == UNANSWERABLE)
        return UNANSWERABLE;
    if (protection != READ_WRITE)
        memory_mprotect(mapping.start, transfer.size, protection);
    return result;
}

static long answer_mmap(const struct call *call)
{
    uint64_t size = call->args[1], offset = call->args[5];
    int protection = call->args[2] & (READ_WRITE | PROT_EXEC), flags = call->args[3];
    const struct description *description =
        flags & MAP_ANONYMOUS ? NULL : descriptor(call->args[4]);
    const struct object *object = description ? description->object : NULL;
    if (offset % PAGE || !(flags & MAP_TYPE))
        return -EINVAL;
    if (object && object->kind != NODE_FILE && object->kind != NODE_ZERO)
        return -ENODEV;
    bool writes_through = memory_kind(flags) == MAPPING_SHARED && protection & PROT_WRITE;
    if (object && (description->flags & O_ACCMODE) != O_RDWR &&
        (writes_through || description->flags & O_WRONLY))
        return -EACCES;
    if (protection & PROT_WRITE)
        charge(size);
    bool is_object = object && object->node && object->node->binary &&
                     (flags & MAP_DENYWRITE || protection & PROT_EXEC);
    bool reserves_object = !protection && launch_is_loader(current->context.rip);
    long start = memory_place(call->args[0], size, flags, is_object || reserves_object);
    if (is_error(start))
        return size < ABSURD_SIZE ? checked(start) : start;
    struct mapping mapping = {start, start + size, protection, memory_kind(flags)};
    paging_settle(start, size);
    if (is_object) {
        const struct binary *binary = &plan->binaries[object->node->binary - 1];
        return checked(overlay_map(binary, mapping, MAP_PRIVATE, binary->fd, offset));
    }
    if (object && object->kind == NODE_FILE)
        return !(flags & MAP_FIXED) && paging_defer(mapping, object, offset)
                   ? start
                   : map_copy(mapping, object, offset);
    return checked(memory_map(mapping, ANONYMOUS, -1, 0));
}

static long answer_mprotect(const struct call *call)
{
    const struct mapping *first = mappings_at(call->args[0]);
    if (first && call->args[2] & PROT_WRITE && !(first->protection & PROT_WRITE))
        charge(call->args[1]);
    paging_settle(call->args[0], call->args[1]);
    return memory_mprotect(call->args[0], call->args[1], call->args[2]);
}

static long answer_brk(const struct call *call)
{
    uint64_t end = call->args[0], old_end = memory_frontier().heap;
    if (end > old_end && end - old_end < ABSURD_SIZE)
        charge(end - old_end);
    return memory_brk(end);
}

/* Implemented as map, copy and unmap, which a snapshot can undo. */
static long answer_mremap(const struct call *call)
{
    uint64_t start = call->args[0], old_size = ROUND_UP(call->args[1], PAGE);
    uint64_t new_size = ROUND_UP(call->args[2], PAGE);
    if (new_size > old_size)
        charge(new_size - old_size);
    long target = memory_place_remap(call);
    if (is_error(target))
        return target;
    paging_settle(start, old_size);
    paging_settle(target, new_size);
    struct mapping old = *mappings_at(start);
    bool stays = (uint64_t)target == start;
    if (new_size > old_size && (old.kind != MAPPING_ANONYMOUS || old.protection != READ_WRITE))
        return UNANSWERABLE;
    struct mapping added = {target + (stays ? old_size : 0), target + new_size, READ_WRITE,
                            old.kind};
    if (added.start < added.end && is_error(memory_map(added, ANONYMOUS, -1, 0)))
        return UNANSWERABLE;
    if (!stays)
        fetch((void *)target, start, MIN(old_size, new_size));
    uint64_t kept = stays ? MIN(old_size, new_size) : 0;
    if (kept < old_size)
        memory_munmap(start + kept, old_size - kept);
    return target;
}

static long answer_mincore(const struct call *call)
{
    uint64_t start = call->args[0], size = ROUND_UP(call->args[1], PAGE);
    uint8_t resident = 1;
    if (start % PAGE || !mappings_cover(start, start + size))
        return start % PAGE ? -EINVAL : -ENOMEM;
    for (uint64_t page = 0; page < size / PAGE; page++)
        STORE(call->args[2] + page, resident);
    return 0;
}

const struct answerer mapping_calls[] = {
    {SYS_mmap, answer_mmap, NULL},       {SYS_mprotect, answer_mprotect, NULL},
    {SYS_brk, answer_brk, NULL},         {SYS_mremap, answer_mremap, NULL},
    {SYS_mincore, answer_mincore, NULL}, {0},
};
