/* Waiting, waking, and locks with priority inheritance. */
#include "model/proc/futex.h"

#include <linux/futex.h>

#include "load/mappings.h"
#include "model/proc/tree.h"
#include "model/sched/clock.h"
#include "model/sched/tasks.h"
#include "model/sched/wait.h"

#define ANY_BITS (~0U)

static bool waits_at(const struct task *task, const uint32_t *word, uint32_t bits)
{
    const struct wait *wait = &task->wait;
    return wait->futex == (uint64_t)word && !wait->was_woken && wait->futex_bits & bits;
}

static void wake(struct task *task)
{
    task->wait.was_woken = true;
    task->wait.is_blocked = false;
}

/* Shared memory may lie elsewhere in another process. So each of its threads is woken that waits at
 * the same place in a page, as Linux may wake a thread for no reason. */
static long wake_in_others(const uint32_t *word, int limit)
{
    const struct mapping *mapping = tree_has_others() ? mappings_at((uint64_t)word) : NULL;
    long count = 0;
    FOR_EACH_PROCESS(process) {
        if (process == current_process || !mapping || mapping->kind != MAPPING_SHARED)
            continue;
        AS_PROCESS(process)
            FOR_EACH_TASK(task)
                if (task->wait.futex && task->wait.futex % PAGE == (uint64_t)word % PAGE &&
                    !task->wait.was_woken)
                    wake(task), count++;
    }
    return MIN(count, limit);
}

/* Wakes up to limit waiters, and moves up to to_move more to the target. */
static long wake_and_move(const uint32_t *word, int limit, uint32_t bits, int to_move,
                          const uint32_t *target)
{
    long count = 0;
    FOR_EACH_TASK(task) {
        if (!waits_at(task, word, bits) || count >= (long)limit + to_move)
            continue;
        if (count++ < limit)
            wake(task);
        else
            task->wait.futex = (uint64_t)target;
    }
    return count + wake_in_others(word, MAX(limit - count, 0));
}

void futex_wake_one(uint32_t *word)
{
    wake_and_move(word, 1, ANY_BITS, 0, NULL);
}

static long wait_for_wake(const uint32_t *word, uint32_t expected, uint32_t bits, uint64_t deadline)
{
    struct wait *wait = &current_task->wait;
    if (wait->was_woken)
        return 0;
    if (!wait->futex) {
        if (FETCH(word) != expected)
            return -EAGAIN;
        wait->futex = (uint64_t)word;
        wait->futex_bits = bits;
    }
    return wait_until(wait->deadline ?: deadline) ?: -ETIMEDOUT;
}

/* The model has no priorities, so these are plain locks that hold their owner's id. */
static long lock(uint32_t *word, bool waits, uint64_t deadline)
{
    struct wait *wait = &current_task->wait;
    uint32_t value = FETCH(word), owner = value & FUTEX_TID_MASK;
    if (owner == current->id)
        return wait->was_woken ? 0 : -EDEADLK;
    if (owner && !task_find(owner))
        return tree_find(owner) ? INCONCLUSIVE : -ESRCH;
    /* With FUTEX_WAITERS set, unlocking always makes a syscall. */
    STORE(word, owner ? value | FUTEX_WAITERS : value | current->id);
    if (!owner || !waits)
        return owner ? -EAGAIN : 0;
    *wait = (struct wait){.futex = (uint64_t)word, .futex_bits = ANY_BITS};
    return wait_until(deadline) ?: -ETIMEDOUT;
}

static long unlock(uint32_t *word)
{
    if ((FETCH(word) & FUTEX_TID_MASK) != current->id)
        return -EPERM;
    FOR_EACH_TASK(task) {
        if (waits_at(task, word, ANY_BITS)) {
            STORE(word, FUTEX_WAITERS | task->thread.id);
            wake(task);
            return 0;
        }
    }
    STORE(word, 0);
    return 0;
}

static int32_t twelve_bits(uint32_t field)
{
    return (int32_t)(field << 20) >> 20;
}

/* Changes the word as FUTEX_WAKE_OP's encoded operation says, and tests its old value. */
static bool operate(uint32_t *word, uint32_t encoded)
{
    int32_t old = FETCH(word), operand = twelve_bits(encoded >> 12), other = twelve_bits(encoded);
    if (encoded >> 28 & FUTEX_OP_OPARG_SHIFT)
        operand = 1U << (operand & 31);
    const int32_t results[] = {operand, old + operand, old | operand, old & ~operand,
                               old ^ operand};
    const bool tests[] = {old == other, old != other, old<other, old <= other, old> other,
                          old >= other};
    uint32_t operation = encoded >> 28 & 7, test = encoded >> 24 & 15;
    if (operation >= COUNT(results) || test >= COUNT(tests))
        kernel_fail(-ENOSYS);
    STORE(word, results[operation]);
    return tests[test];
}

static uint64_t deadline_on(int clock, const struct timespec *timeout)
{
    return clock_to_kernel(clock, clock_fetch_timespec(timeout));
}

SYSCALL(futex, uint32_t *word, int flagged, int value, const struct timespec *timeout,
        uint32_t *second, uint32_t third)
{
    int operation = flagged & FUTEX_CMD_MASK, second_count = (uint64_t)timeout;
    int clock = flagged & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    if ((uint64_t)word % sizeof *word ||
        (!third && (operation == FUTEX_WAIT_BITSET || operation == FUTEX_WAKE_BITSET)))
        return -EINVAL;
    switch (operation) {
    case FUTEX_WAIT: {
        uint64_t duration = clock_fetch_timespec(timeout);
        return wait_for_wake(word, value, ANY_BITS,
                             duration == FOREVER ? FOREVER : kernel.now + duration);
    }
    case FUTEX_WAIT_BITSET:
        return wait_for_wake(word, value, third, deadline_on(clock, timeout));
    case FUTEX_WAKE:
        return wake_and_move(word, MAX(value, 1), ANY_BITS, 0, NULL);
    case FUTEX_WAKE_BITSET:
        return wake_and_move(word, MAX(value, 1), third, 0, NULL);
    case FUTEX_WAKE_OP: {
        bool wakes_second = operate(second, third);
        return wake_and_move(word, MAX(value, 1), ANY_BITS, 0, NULL) +
               (wakes_second ? wake_and_move(second, MAX(second_count, 1), ANY_BITS, 0, NULL) : 0);
    }
    case FUTEX_CMP_REQUEUE:
    case FUTEX_REQUEUE:
        if (value < 0 || second_count < 0)
            return -EINVAL;
        if (operation == FUTEX_CMP_REQUEUE && FETCH(word) != third)
            return -EAGAIN;
        return wake_and_move(word, value, ANY_BITS, second_count, second);
    case FUTEX_LOCK_PI:
        return lock(word, true, deadline_on(CLOCK_REALTIME, timeout));
    case FUTEX_LOCK_PI2:
        return lock(word, true, deadline_on(clock, timeout));
    case FUTEX_TRYLOCK_PI:
        return lock(word, false, 0);
    case FUTEX_UNLOCK_PI:
        return unlock(word);
    default:
        return operation > FUTEX_LOCK_PI2 || operation == FUTEX_FD ? -ENOSYS : INCONCLUSIVE;
    }
}
