/* The calls about where pages are kept. In the model all are in memory, on one node. */
#include <linux/mempolicy.h>

#include "load/mappings.h"
#include "model/proc/credentials.h"
#include "model/recall.h"

static long check_mapped(uint64_t start, uint64_t size)
{
    bool is_mapped = start < RUNTIME_START && size < RUNTIME_START &&
                     mappings_cover(ROUND_DOWN(start, PAGE), ROUND_UP(start + size, PAGE));
    return is_mapped || !size ? 0 : -ENOMEM;
}

SYSCALL(mincore, uint64_t start, uint64_t size, uint8_t *pages)
{
    must(start % PAGE ? -EINVAL : check_mapped(start, size));
    for (uint64_t page = 0; page < ROUND_UP(size, PAGE) / PAGE; page++)
        STORE(&pages[page], 1);
    return 0;
}

SYSCALL(msync, uint64_t start, uint64_t size, int flags)
{
    bool is_valid =
        !(flags & ~(MS_ASYNC | MS_SYNC | MS_INVALIDATE)) && !(flags & MS_ASYNC && flags & MS_SYNC);
    return start % PAGE || !is_valid ? -EINVAL : check_mapped(start, size);
}

SYSCALL(mlock2, uint64_t start, uint64_t size, int flags)
{
    uint64_t limit = current_process->limits[RLIMIT_MEMLOCK].rlim_cur;
    if (flags & ~MLOCK_ONFAULT)
        return -EINVAL;
    if ((!limit || size > limit) && !capable(CAP_IPC_LOCK))
        return limit ? -ENOMEM : -EPERM;
    return check_mapped(start, size);
}

SYSCALL(mlock, uint64_t start, uint64_t size)
{
    return answer_mlock2(start, size, 0);
}

SYSCALL(munlock, uint64_t start, uint64_t size)
{
    return check_mapped(start, size);
}

SYSCALL(munlockall, void)
{
    return 0;
}

/* The policy itself is not kept, so after this only the recording can say what it is. */
SYSCALL(set_mempolicy, int mode)
{
    long recorded = recall();
    current_task->attributes.has_memory_policy |= recorded == INCONCLUSIVE;
    return recorded != INCONCLUSIVE                  ? recorded
           : (mode & ~MPOL_MODE_FLAGS) <= MPOL_LOCAL ? 0
                                                     : INCONCLUSIVE;
}

SYSCALL(mbind, uint64_t start, uint64_t size, int mode)
{
    return start % PAGE                ? -EINVAL
           : check_mapped(start, size) ? -EFAULT
                                       : answer_set_mempolicy(mode);
}

SYSCALL(get_mempolicy, void)
{
    return current_task->attributes.has_memory_policy ? INCONCLUSIVE : recall();
}
