/* prctl. An option that is not modelled gets its recorded result. */
#include <linux/securebits.h>
#include <sys/prctl.h>

#include "base/guest.h"
#include "intercept/signals.h"
#include "model/proc/credentials.h"
#include "model/recall.h"

#define DEFAULT_TIMER_SLACK (50 * MICROSECOND)

static uint64_t capability_bit(uint64_t capability)
{
    if (capability >= 64 || !(ALL_CAPABILITIES >> capability & 1))
        kernel_fail(-EINVAL);
    return 1UL << capability;
}

static long control_ambient(struct credentials *own, uint64_t command, uint64_t capability)
{
    if (command == PR_CAP_AMBIENT_CLEAR_ALL)
        return own->ambient = 0;
    uint64_t bit = capability_bit(capability);
    if (command == PR_CAP_AMBIENT_IS_SET)
        return !!(own->ambient & bit);
    if (command != PR_CAP_AMBIENT_RAISE && command != PR_CAP_AMBIENT_LOWER)
        return -EINVAL;
    if (command == PR_CAP_AMBIENT_RAISE && (!(own->permitted & own->inheritable & bit) ||
                                            own->secure_bits & SECBIT_NO_CAP_AMBIENT_RAISE))
        return -EPERM;
    own->ambient = command == PR_CAP_AMBIENT_RAISE ? own->ambient | bit : own->ambient & ~bit;
    return 0;
}

static long control_credentials(int option, uint64_t value, uint64_t second)
{
    struct credentials *own = current_credentials;
    uint32_t locked = own->secure_bits & SECURE_ALL_LOCKS;
    switch (option) {
    case PR_GET_KEEPCAPS:
        return !!(own->secure_bits & SECBIT_KEEP_CAPS);
    case PR_SET_KEEPCAPS:
        if (value > 1 || locked & SECBIT_KEEP_CAPS_LOCKED)
            return value > 1 ? -EINVAL : -EPERM;
        own->secure_bits = (own->secure_bits & ~SECBIT_KEEP_CAPS) | value * SECBIT_KEEP_CAPS;
        return 0;
    case PR_GET_SECUREBITS:
        return own->secure_bits;
    case PR_SET_SECUREBITS:
        if (!capable(CAP_SETPCAP) || value & ~(SECURE_ALL_BITS | SECURE_ALL_LOCKS) ||
            (value ^ own->secure_bits) & (locked | locked >> 1))
            return -EPERM;
        own->secure_bits = value;
        return 0;
    case PR_CAPBSET_READ:
        return !!(own->bounding & capability_bit(value));
    case PR_CAPBSET_DROP:
        if (!capable(CAP_SETPCAP))
            return -EPERM;
        own->bounding &= ~capability_bit(value);
        return 0;
    case PR_CAP_AMBIENT:
        return control_ambient(own, value, second);
    default:
        return recall();
    }
}

static long set_name(char name[NAME_SIZE], const char *given)
{
    long length = guest_strnlen(given, NAME_SIZE - 1);
    if (length < 0)
        return -EFAULT;
    fetch(memset(name, 0, NAME_SIZE), given, length);
    return 0;
}

SYSCALL(prctl, int option, uint64_t value, uint64_t second, uint64_t third, uint64_t fourth)
{
    struct attributes *thread = &current_task->attributes;
    struct process *process = current_process;
    switch (option) {
    case PR_SET_NAME:
        return set_name(thread->name, (const char *)value);
    case PR_GET_NAME:
        store((void *)value, thread->name, NAME_SIZE);
        return 0;
    case PR_SET_PDEATHSIG:
        if (value > SIGNAL_LIMIT)
            return -EINVAL;
        current_task->parent_death_signal = value;
        return 0;
    case PR_GET_PDEATHSIG:
        STORE((int *)value, current_task->parent_death_signal);
        return 0;
    case PR_SET_DUMPABLE:
        if (value > 1)
            return -EINVAL;
        process->is_undumpable = !value;
        return 0;
    case PR_GET_DUMPABLE:
        return !process->is_undumpable;
    case PR_SET_TIMERSLACK:
        thread->timer_slack = value ?: DEFAULT_TIMER_SLACK;
        return 0;
    case PR_GET_TIMERSLACK:
        return thread->timer_slack;
    case PR_SET_CHILD_SUBREAPER:
        process->is_subreaper = value;
        return 0;
    case PR_GET_CHILD_SUBREAPER:
        STORE((int *)value, process->is_subreaper);
        return 0;
    case PR_SET_NO_NEW_PRIVS:
        if (value != 1 || second || third || fourth)
            return -EINVAL;
        thread->has_no_new_privileges = true;
        return 0;
    case PR_GET_NO_NEW_PRIVS:
        return value || second || third || fourth ? -EINVAL : thread->has_no_new_privileges;
    case PR_SET_THP_DISABLE:
        if (second || third || fourth)
            return recall();
        process->refuses_huge_pages = value;
        return 0;
    case PR_GET_THP_DISABLE:
        return value || second || third || fourth ? -EINVAL : process->refuses_huge_pages;
    case PR_GET_SECCOMP:
        return 0;
    case PR_SET_VMA:
    case PR_SET_PTRACER: {
        /* A kernel may be built without these. */
        long recorded = recall();
        return recorded == INCONCLUSIVE ? -EINVAL : recorded;
    }
    default:
        return control_credentials(option, value, second);
    }
}
