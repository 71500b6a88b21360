/* Mapped files are copies of the model's files, so no mapping reaches a real one. */
#include "model/mm/mapping.h"

#include "load/aliases.h"
#include "load/launch.h"
#include "load/memory.h"
#include "load/overlay.h"
#include "model/fs/content.h"
#include "model/fs/descriptors.h"
#include "model/fs/devices.h"
#include "model/fs/regular.h"
#include "model/ipc/sharers.h"
#include "model/mm/paging.h"
#include "model/mm/views.h"

/* A kernel with the default overcommit policy refuses this much at once on any usual machine. */
#define ABSURD_SIZE (1UL << 40)
#define ACCESS (READ_WRITE | PROT_EXEC)
#define KNOWN_FLAGS                                                                                \
    (MAP_TYPE | MAP_FIXED | MAP_ANONYMOUS | MAP_32BIT | MAP_GROWSDOWN | MAP_DENYWRITE |            \
     MAP_EXECUTABLE | MAP_LOCKED | MAP_NORESERVE | MAP_POPULATE | MAP_NONBLOCK | MAP_STACK |       \
     MAP_HUGETLB | MAP_FIXED_NOREPLACE)

static long fit(const void *inode)
{
    views_fit((struct inode *)inode);
    return 0;
}

void mapping_diverge(void)
{
    struct address_space *space = &current_process->memory;
    space->writable_limit = mappings_writable_size() + MEMORY_ALLOWANCE;
    space->is_modelled = true;
    FOR_EACH_MAPPING(piece, 0, RUNTIME_START)
        if (piece.file && !node_has(((struct inode *)piece.file)->node, NODE_SHARED))
            kernel_attempt(fit, piece.file);
}

void mapping_name_file(struct mapping *mapping, int fd, uint64_t offset)
{
    const struct file *file = descriptor_find(fd);
    mapping->file = file ? file->inode : NULL;
    if (!file)
        return;
    bool is_regular = inode_is(file->inode, S_IFREG);
    mapping->opened = file;
    mapping->origin = mapping->start - offset;
    mapping->is_read_only =
        mapping->kind == MAPPING_SHARED &&
        (!file_can_write(file) ||
         (is_regular && file->inode->content.seals & (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE)));
    if (is_regular)
        file->inode->content.is_mapped = true;
    else if (mapping->kind == MAPPING_SHARED)
        mapping->file = NULL;
    current_process->memory.has_file_views |=
        mapping->kind == MAPPING_SHARED && !mapping->is_read_only;
}

void mapping_explain_fault(siginfo_t *info)
{
    if (sharers_exist)
        sharers_on_fault();
    const struct mapping *mapping = mappings_at((uint64_t)info->si_addr);
    bool writes = current->fault.error & 2;
    /* A snapshot keeps memory that the program has unmapped. */
    if (info->si_signo == SIGSEGV && info->si_code == SEGV_ACCERR && !mapping)
        info->si_code = SEGV_MAPERR;
    if (info->si_signo == SIGSEGV && info->si_code == SEGV_ACCERR && mapping &&
        mapping->withheld & (writes ? PROT_WRITE : ACCESS))
        info->si_signo = SIGBUS, info->si_code = BUS_ADRERR;
}

/* Whether the process's own limits leave room. Its stack is mapped whole, but counts as it grows.
 */
static bool is_within_limits(uint64_t size, bool is_data)
{
    const struct rlimit *limits = current_process->limits;
    const struct mapping *stack = mappings_at(address_map.stack_top - 1);
    uint64_t unused = stack ? stack->end - stack->start : 0;
    return (limits[RLIMIT_AS].rlim_cur == RLIM_INFINITY ||
            mappings_size() - unused + size <= limits[RLIMIT_AS].rlim_cur) &&
           (!is_data || mappings_writable_size() - MIN(unused, mappings_writable_size()) + size <=
                            limits[RLIMIT_DATA].rlim_cur);
}

/* Over the allowance the run is inconclusive: a real machine might or might not have the memory. */
static void charge(uint64_t size)
{
    if (size >= ABSURD_SIZE)
        kernel_fail(-ENOMEM);
    if (mappings_writable_size() + size > current_process->memory.writable_limit)
        kernel_fail(INCONCLUSIVE);
}

static long checked(long result)
{
    return result == -ENOMEM ? INCONCLUSIVE : result;
}

static long map_file(struct mapping mapping, bool may_defer)
{
    struct inode *inode = mapping.file;
    uint64_t size = mapping.end - mapping.start, offset = mapping.start - mapping.origin;
    int protection = mapping.protection;
    views_save(inode, offset, size);
    if (!may_defer || !paging_defer(mapping)) {
        mapping.protection = READ_WRITE;
        if (is_error(memory_map(mapping, ANONYMOUS, -1, 0)) ||
            !content_fill(inode, offset, (void *)mapping.start, size))
            return INCONCLUSIVE;
        if (protection != READ_WRITE)
            memory_mprotect(mapping.start, size, protection);
    }
    views_fit(inode);
    aliases_join(mapping);
    return mapping.start;
}

static void check_file(const struct file *file, int protection, int flags)
{
    bool writes_through = memory_kind(flags) == MAPPING_SHARED && protection & PROT_WRITE;
    if (!file_can_read(file) || (writes_through && !file_can_write(file)))
        kernel_fail(-EACCES);
    if (file->operations != &regular_operations && !device_is_zero(file->inode))
        kernel_fail(inode_is(file->inode, S_IFCHR) && file->stream ? INCONCLUSIVE : -ENODEV);
    if (writes_through && inode_is(file->inode, S_IFREG) &&
        file->inode->content.seals & (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE))
        kernel_fail(-EPERM);
}

SYSCALL(mmap, uint64_t hint, uint64_t size, int protection, int flags, int fd, uint64_t offset)
{
    const struct file *file = flags & MAP_ANONYMOUS || offset % PAGE ? NULL : descriptor(fd);
    protection &= ACCESS;
    if (offset % PAGE || !size || !(flags & MAP_TYPE) || (flags & MAP_TYPE) > MAP_SHARED_VALIDATE)
        return -EINVAL;
    if (flags & MAP_HUGETLB)
        return file ? -EINVAL : -ENOMEM;
    if ((flags & MAP_TYPE) == MAP_SHARED_VALIDATE && (flags & ~KNOWN_FLAGS || !file))
        return file ? -EOPNOTSUPP : -EINVAL;
    if (file && size < ABSURD_SIZE && offset > INT64_MAX - size)
        return -EOVERFLOW;
    if (file)
        check_file(file, protection, flags);
    bool is_data = protection & PROT_WRITE && memory_kind(flags) != MAPPING_SHARED;
    if (!(flags & MAP_FIXED) && !is_within_limits(size, is_data))
        return -ENOMEM;
    if (protection & PROT_WRITE)
        charge(size);
    const struct binary *binary = file && memory_kind(flags) == MAPPING_FILE &&
                                          (flags & MAP_DENYWRITE || protection & PROT_EXEC)
                                      ? base_binary(file->inode)
                                      : NULL;
    bool reserves_object = !protection && launch_is_loader(current->context.rip);
    long start = memory_place(hint, size, flags, binary || reserves_object);
    if (is_error(start))
        return size < ABSURD_SIZE ? checked(start) : start;
    struct mapping mapping =
        mapping_of(start, start + ROUND_UP(size, PAGE), protection, memory_kind(flags));
    paging_settle(start, size);
    views_save_memory(start, size);
    if (binary)
        return checked(overlay_map(binary, mapping, MAP_PRIVATE, binary->fd, offset));
    if (file)
        mapping_name_file(&mapping, fd, offset);
    return file && !device_is_zero(file->inode)
               ? map_file(mapping, !(flags & MAP_FIXED))
               : checked(memory_map(mapping, ANONYMOUS | (flags & MAP_STACK), -1, 0));
}

SYSCALL(munmap, uint64_t start, uint64_t size)
{
    views_save_memory(start, size);
    return serve_locally();
}

SYSCALL(shmdt, void)
{
    return serve_locally();
}

SYSCALL(madvise, uint64_t start, uint64_t size, int advice)
{
    must(serve_locally());
    if (advice == MADV_DONTNEED)
        FOR_EACH_MAPPING(piece, start, start + ROUND_UP(size, PAGE))
            if (piece.kind == MAPPING_FILE && piece.file && !piece.is_past_end)
                views_fill(piece);
    return 0;
}

static void fit_range(uint64_t start, uint64_t size)
{
    FOR_EACH_MAPPING(piece, start, start + size)
        if (piece.file)
            views_fit(piece.file);
}

SYSCALL(mprotect, uint64_t start, uint64_t size, int protection)
{
    size = size < RUNTIME_START ? ROUND_UP(size, PAGE) : size;
    if (start % PAGE || start >= RUNTIME_START || size >= RUNTIME_START)
        return memory_mprotect(start, size, protection);
    FOR_EACH_MAPPING(piece, start, start + size) {
        if (protection & PROT_WRITE && piece.is_read_only)
            return -EACCES;
        if (protection & ~piece.protection & PROT_WRITE)
            charge(piece.end - piece.start);
    }
    paging_settle(start, size);
    views_save_memory(start, size);
    must(memory_mprotect(start, size, protection));
    fit_range(start, size);
    return 0;
}

SYSCALL(brk, uint64_t end)
{
    uint64_t old_end = memory_heap_end();
    if (end > old_end && !is_within_limits(end - old_end, true))
        return memory_brk(0);
    if (end > old_end && end - old_end < ABSURD_SIZE)
        charge(end - old_end);
    return memory_brk(end);
}

/* Maps a range like the old mapping, as if that lay at the target. */
static void map_like(struct mapping old, uint64_t target, uint64_t start, uint64_t end)
{
    old.origin += old.file || old.segment ? target - old.start : 0;
    old.start = start;
    old.end = end;
    old.protection = mapping_protection(&old);
    old.withheld = old.is_past_end = old.is_aliased = 0;
    bool has_file = old.file && inode_is(old.file, S_IFREG);
    must(checked(has_file ? map_file(old, false) : memory_map(old, ANONYMOUS, -1, 0)));
}

static void move_pages(uint64_t start, uint64_t size, uint64_t target)
{
    FOR_EACH_MAPPING(piece, start, start + size) {
        uint64_t to = target + piece.start - start, length = piece.end - piece.start;
        if (piece.is_past_end || (piece.file && piece.kind == MAPPING_SHARED))
            continue;
        if (piece.protection != READ_WRITE) {
            memory_mprotect(piece.start, length, PROT_READ);
            memory_mprotect(to, length, READ_WRITE);
        }
        memcpy((void *)to, (void *)piece.start, length);
        if (piece.protection != READ_WRITE)
            memory_mprotect(to, length, piece.protection);
    }
}

/* Implemented as map, copy and unmap, which a snapshot can undo. */
SYSCALL(mremap, uint64_t start, uint64_t old_size, uint64_t new_size, int flags, uint64_t wanted)
{
    struct call call = thread_call();
    old_size = ROUND_UP(old_size, PAGE), new_size = ROUND_UP(new_size, PAGE);
    if (flags & MREMAP_FIXED && wanted < start + old_size && start < wanted + new_size)
        return -EINVAL;
    const struct mapping *found = mappings_at(start);
    if (found && new_size > old_size) {
        must(is_within_limits(new_size - old_size, found->protection & PROT_WRITE) ? 0 : -ENOMEM);
        charge(new_size - old_size);
    }
    uint64_t target = must(memory_place_remap(&call));
    paging_settle(start, old_size);
    paging_settle(target, new_size);
    views_save_memory(start, old_size);
    struct mapping old = *mappings_at(start);
    if (old.binary || (old.kind != MAPPING_ANONYMOUS && !old.file && new_size > old_size))
        return INCONCLUSIVE;
    old.start = start;
    uint64_t kept = target == start ? MIN(old_size, new_size) : 0;
    if (kept < new_size)
        map_like(old, target, target + kept, target + new_size);
    if (target != start)
        move_pages(start, MIN(old_size, new_size), target);
    if (kept < old_size)
        memory_munmap(start + kept, old_size - kept);
    return target;
}
