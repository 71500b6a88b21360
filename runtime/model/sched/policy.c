/* The calls that set and read a thread's scheduling attributes. */
#include "model/recall.h"
#include "model/sched/policy.h"

#include <sched.h>

#include "model/answers.h"
#include "model/proc/credentials.h"
#include "model/sched/tasks.h"

#define NICE_BIAS 20
#define HIGHEST_PRIORITY 99
#define POLICY_DEADLINE 6
#define IO_WHO_PROCESS 1
#define IO_CLASS_SHIFT 13
#define IO_CLASS_REALTIME 1
#define IO_CLASS_IDLE 3
#define ATTRIBUTES_RESET_ON_FORK 1
#define SMALLEST_ATTRIBUTES 48

struct sched_attributes {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
    uint32_t lowest_utilisation, highest_utilisation;
};

/* The processors that the process may use, and the size of the kernel's mask. */
static size_t allowed_cpus(uint64_t mask[CPU_WORDS])
{
    memset(mask, 0, CPU_WORDS * sizeof *mask);
    size_t size = answers_first_buffer(SYS_sched_getaffinity, 0, 2, mask, CPU_WORDS * sizeof *mask);
    return must(size ? (long)size : INCONCLUSIVE);
}

void policy_start(void)
{
    struct attributes *own = &current_task->attributes;
    own->nice = NICE_BIAS - answers_first_result(SYS_getpriority, PRIO_PROCESS, NICE_BIAS);
    own->policy = answers_first_result(SYS_sched_getscheduler, 0, SCHED_OTHER);
    own->io_priority = answers_first_result(SYS_ioprio_get, IO_WHO_PROCESS, 0);
    answers_first_buffer(SYS_sched_getparam, 0, 1, &own->priority, sizeof own->priority);
}

static struct attributes *attributes_of(int id)
{
    if (id < 0)
        kernel_fail(-EINVAL);
    return &task_named(id)->attributes;
}

static bool may_be_nice(const struct attributes *thread, int nice)
{
    return nice >= thread->nice || capable(CAP_SYS_NICE) ||
           (uint64_t)(NICE_BIAS - nice) <= current_process->limits[RLIMIT_NICE].rlim_cur;
}

static struct attributes *priority_target(unsigned which, int who)
{
    if (which != PRIO_PROCESS)
        kernel_fail(which > PRIO_USER ? -EINVAL : INCONCLUSIVE);
    return &task_named(who)->attributes;
}

/* The libFuzzer driver rejects an input by asking about another process, so that is inconclusive.
 */
SYSCALL(getpriority, int which, int who)
{
    if (which == PRIO_PROCESS && who && !tasks_have_pid(who))
        return recall();
    return NICE_BIAS - priority_target(which, who)->nice;
}

SYSCALL(setpriority, int which, int who, int nice)
{
    struct attributes *thread = priority_target(which, who);
    nice = MAX(MIN(nice, NICE_BIAS - 1), -NICE_BIAS);
    if (!may_be_nice(thread, nice))
        return -EACCES;
    thread->nice = nice;
    return 0;
}

static bool is_realtime(int policy)
{
    return policy == SCHED_FIFO || policy == SCHED_RR;
}

SYSCALL(sched_get_priority_min, int policy)
{
    bool is_other = policy == SCHED_OTHER || policy == SCHED_BATCH || policy == SCHED_IDLE;
    return is_realtime(policy) ? 1 : is_other || policy == POLICY_DEADLINE ? 0 : -EINVAL;
}

SYSCALL(sched_get_priority_max, int policy)
{
    return is_realtime(policy) ? HIGHEST_PRIORITY : answer_sched_get_priority_min(policy);
}

static long set_policy(struct attributes *thread, int flagged_policy, int priority)
{
    int policy = flagged_policy & ~SCHED_RESET_ON_FORK, old = thread->policy & ~SCHED_RESET_ON_FORK;
    uint64_t limit = current_process->limits[RLIMIT_RTPRIO].rlim_cur;
    if (policy == POLICY_DEADLINE || priority < must(answer_sched_get_priority_min(policy)) ||
        priority > answer_sched_get_priority_max(policy))
        return -EINVAL;
    bool gains = is_realtime(policy) ? (policy != old && !limit) || (priority > thread->priority &&
                                                                     (uint64_t)priority > limit)
                                     : old == SCHED_IDLE && policy != SCHED_IDLE &&
                                           (uint64_t)(NICE_BIAS - thread->nice) >
                                               current_process->limits[RLIMIT_NICE].rlim_cur;
    if ((gains || thread->policy & ~flagged_policy & SCHED_RESET_ON_FORK) && !capable(CAP_SYS_NICE))
        return -EPERM;
    thread->policy = flagged_policy;
    thread->priority = priority;
    return 0;
}

SYSCALL(sched_setscheduler, int id, int policy, const int *priority)
{
    return priority && policy >= 0 ? set_policy(attributes_of(id), policy, FETCH(priority))
                                   : -EINVAL;
}

SYSCALL(sched_getscheduler, int id)
{
    return attributes_of(id)->policy;
}

SYSCALL(sched_setparam, int id, const int *priority)
{
    return answer_sched_setscheduler(id, attributes_of(id)->policy, priority);
}

SYSCALL(sched_getparam, int id, int *priority)
{
    if (!priority)
        return -EINVAL;
    STORE(priority, attributes_of(id)->priority);
    return 0;
}

SYSCALL(sched_setattr, int id, const struct sched_attributes *given, int flags)
{
    struct attributes *thread = attributes_of(id);
    struct sched_attributes wanted;
    if (!given || flags)
        return -EINVAL;
    fetch(&wanted, given, SMALLEST_ATTRIBUTES);
    if (wanted.flags & ~ATTRIBUTES_RESET_ON_FORK || wanted.policy == POLICY_DEADLINE ||
        (wanted.size && wanted.size < SMALLEST_ATTRIBUTES))
        return INCONCLUSIVE;
    int nice = is_realtime(wanted.policy) ? thread->nice
                                          : MAX(MIN(wanted.nice, NICE_BIAS - 1), -NICE_BIAS);
    if (!may_be_nice(thread, nice))
        return -EPERM;
    must(set_policy(thread, wanted.policy | (wanted.flags ? SCHED_RESET_ON_FORK : 0),
                    wanted.priority));
    thread->nice = nice;
    return 0;
}

SYSCALL(sched_getattr, int id, struct sched_attributes *attributes, unsigned size, int flags)
{
    if (!attributes || flags || size < SMALLEST_ATTRIBUTES || size > PAGE)
        return -EINVAL;
    const struct attributes *thread = attributes_of(id);
    struct sched_attributes now = {.size = MIN(size, sizeof now),
                                   .policy = thread->policy & ~SCHED_RESET_ON_FORK,
                                   .flags = !!(thread->policy & SCHED_RESET_ON_FORK),
                                   .nice = thread->priority ? 0 : thread->nice,
                                   .priority = thread->priority};
    store(attributes, &now, now.size);
    return 0;
}

SYSCALL(sched_rr_get_interval, int id, struct timespec *interval)
{
    int policy = attributes_of(id)->policy & ~SCHED_RESET_ON_FORK;
    STORE(interval, (struct timespec){0, policy == SCHED_RR ? 100 * MILLISECOND : 0});
    return 0;
}

SYSCALL(sched_getaffinity, int id, unsigned room, uint64_t *mask)
{
    uint64_t allowed[CPU_WORDS];
    size_t size = MIN(allowed_cpus(allowed), room);
    if (room % sizeof *mask || !room)
        return -EINVAL;
    store(mask, task_named(id)->attributes.affinity ?: allowed, size);
    return size;
}

SYSCALL(sched_setaffinity, int id, unsigned size, const uint64_t *mask)
{
    uint64_t allowed[CPU_WORDS], wanted[CPU_WORDS] = {0}, any = 0;
    fetch(wanted, mask, MIN(size, allowed_cpus(allowed)));
    struct task *task = task_named(id);
    for (size_t i = 0; i < CPU_WORDS; i++)
        any |= wanted[i] &= allowed[i];
    if (!any)
        return -EINVAL;
    task->attributes.affinity = kernel_copy(wanted, sizeof wanted);
    return 0;
}

SYSCALL(getcpu, unsigned *cpu, unsigned *node)
{
    uint64_t allowed[CPU_WORDS];
    allowed_cpus(allowed);
    const uint64_t *mask = current_task->attributes.affinity ?: allowed;
    unsigned first = 0;
    while (first + 1 < CPU_WORDS * 64 && !(mask[first / 64] >> first % 64 & 1))
        first++;
    STORE_IF_ASKED(cpu, first);
    STORE_IF_ASKED(node, 0);
    return 0;
}

static struct attributes *io_target(int which, int who)
{
    return priority_target(which - IO_WHO_PROCESS, who);
}

SYSCALL(ioprio_get, int which, int who)
{
    return io_target(which, who)->io_priority;
}

SYSCALL(ioprio_set, int which, int who, unsigned priority)
{
    unsigned class = priority >> IO_CLASS_SHIFT, level = priority % (1 << IO_CLASS_SHIFT);
    if (class == IO_CLASS_REALTIME && !capable(CAP_SYS_NICE) && !capable(CAP_SYS_ADMIN))
        return -EPERM;
    if (class > IO_CLASS_IDLE || (class != IO_CLASS_IDLE && level > (class ? 7 : 0)))
        return -EINVAL;
    io_target(which, who)->io_priority = priority;
    return 0;
}
