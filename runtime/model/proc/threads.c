/* Making and ending threads, and futexes. */
#include <linux/futex.h>
#include <sched.h>
#include <time.h>

#include "model/sched/clock.h"
#include "model/proc/process.h"
#include "model/sched/schedule.h"
#include "model/proc/exit.h"

static long futex_wake(uint64_t address, int limit, uint32_t bits, int to_move, uint64_t target)
{
    long count = 0;
    struct task *self = current_task;
    for (struct task *task = self->next; task != self; task = task->next) {
        struct wait *wait = &task->wait;
        if (wait->futex != address || wait->was_woken || !(wait->futex_bits & bits))
            continue;
        if (count < limit)
            wait->was_woken = true, wait->is_blocked = false;
        else if (count - limit < to_move)
            wait->futex = target;
        else
            break;
        count++;
    }
    return count;
}

static long futex_wait(const struct call *call, uint32_t bits, bool absolute)
{
    struct wait *wait = &current_task->wait;
    uint32_t value;
    if (wait->was_woken)
        return 0;
    if (!wait->futex) {
        FETCH(value, call->args[0]);
        if (value != (uint32_t)call->args[2])
            return -EAGAIN;
        wait->futex = call->args[0];
        wait->futex_bits = bits;
    }
    uint64_t time = clock_fetch_timespec(call->args[3]);
    int clock = call->args[1] & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    return (absolute ? wait_until(clock_to_model(clock, time)) : wait_at_most(time)) ?: -ETIMEDOUT;
}

/* PI futexes. The model has no priorities, so they are plain locks that hold their owner's id. */
static long futex_lock(const struct call *call, bool waits)
{
    uint32_t value;
    FETCH(value, call->args[0]);
    uint32_t owner = value & FUTEX_TID_MASK;
    if (owner == current->id)
        return -EDEADLK;
    if (owner && !waits)
        return -EAGAIN;
    /* With FUTEX_WAITERS set, unlocking always makes a syscall. */
    value |= FUTEX_WAITERS | (owner ? 0 : current->id);
    STORE(call->args[0], value);
    if (!owner)
        return 0;
    int clock =
        (call->args[1] & FUTEX_CMD_MASK) == FUTEX_LOCK_PI ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    clock = call->args[1] & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : clock;
    return wait_until(clock_to_model(clock, clock_fetch_timespec(call->args[3]))) ?: -ETIMEDOUT;
}

static long futex_unlock(uint64_t address)
{
    uint32_t value;
    FETCH(value, address);
    if ((value & FUTEX_TID_MASK) != current->id)
        return -EPERM;
    value = 0;
    STORE(address, value);
    wait_wake_all();
    return 0;
}

static long answer_futex(const struct call *call)
{
    const uint64_t *args = call->args;
    int operation = args[1] & FUTEX_CMD_MASK, count = args[2];
    uint32_t value, bits = args[5];
    if (args[0] % 4 ||
        (!bits && (operation == FUTEX_WAIT_BITSET || operation == FUTEX_WAKE_BITSET)))
        return -EINVAL;
    switch (operation) {
    case FUTEX_WAIT:
        return futex_wait(call, ~0U, false);
    case FUTEX_WAIT_BITSET:
        return futex_wait(call, bits, true);
    case FUTEX_WAKE:
        return futex_wake(args[0], MAX(count, 1), ~0U, 0, 0);
    case FUTEX_WAKE_BITSET:
        return futex_wake(args[0], MAX(count, 1), bits, 0, 0);
    case FUTEX_CMP_REQUEUE:
        FETCH(value, args[0]);
        if (value != bits)
            return -EAGAIN;
        __attribute__((fallthrough));
    case FUTEX_REQUEUE:
        return futex_wake(args[0], count, ~0U, args[3], args[4]);
    case FUTEX_LOCK_PI:
    case FUTEX_LOCK_PI2:
    case FUTEX_TRYLOCK_PI:
        return futex_lock(call, operation != FUTEX_TRYLOCK_PI);
    case FUTEX_UNLOCK_PI:
        return futex_unlock(args[0]);
    default:
        return UNANSWERABLE;
    }
}

static long answer_clone(const struct call *call)
{
    uint64_t flags = call_clone_flags(call);
    if (!(flags & CLONE_THREAD))
        return process_fork(call);
    uint32_t id = process_new_id();
    if (!task_clone(call, id))
        return UNANSWERABLE;
    if (flags & CLONE_PARENT_SETTID)
        STORE(call->args[2], id);
    if (flags & CLONE_CHILD_SETTID)
        STORE(call->args[3], id);
    return id;
}

static long follow_clone(const struct call *call)
{
    if (!(call_clone_flags(call) & CLONE_THREAD) && model.following->result)
        process_add_child(model.following->result);
    return 0;
}

static void wake_one(uint32_t *word)
{
    futex_wake((uint64_t)word, 1, ~0U, 0, 0);
}

static long answer_exit(const struct call *call)
{
    if (call->number == SYS_exit_group || !tasks_are_many())
        model_end(OUTCOME_EXIT, call->args[0] & 0xff);
    thread_leave(wake_one);
    task_exit();
    wait_wake_all();
    return NO_RESULT;
}

static long answer_gettid(const struct call *call)
{
    (void)call;
    return current->id;
}

static long answer_sched_yield(const struct call *call)
{
    (void)call;
    if (tasks_are_many() && !schedule_others_can_run())
        wait_not();
    return 0;
}

const struct answerer thread_calls[] = {
    {SYS_futex, answer_futex, NULL},
    {SYS_clone, answer_clone, follow_clone},
    {SYS_fork, answer_clone, follow_clone},
    {SYS_vfork, answer_clone, follow_clone},
    {SYS_exit, answer_exit, NULL},
    {SYS_exit_group, answer_exit, NULL},
    {SYS_gettid, answer_gettid, NULL},
    {SYS_sched_yield, answer_sched_yield, NULL},
    {0},
};
