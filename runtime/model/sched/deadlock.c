/* The holder of a lock is known from glibc's layouts, which are part of its ABI. */
#include "model/sched/deadlock.h"

#include <linux/futex.h>

#include "base/guest.h"
#include "intercept/signals.h"
#include "load/mappings.h"
#include "model/proc/outcome.h"
#include "model/sched/tasks.h"
#include "model/sched/timers.h"

#define CONTENDED 2
#define MUTEX_TYPE_BITS 0x7f
#define LAST_PLAIN_MUTEX_TYPE 3
#define WRITE_LOCKED 3
#define DEEPEST_HANDLER (1UL << 20)
/* glibc keeps these two for itself. */
#define LIBRARY_SIGNALS (SIGNAL_BIT(32) | SIGNAL_BIT(33))

struct mutex {
    uint32_t lock, count, owner, users, kind;
};

struct rwlock {
    uint32_t readers, writers, phase_futex, writers_futex, unused[2], writer;
};

static bool is_ignored;

void deadlock_ignore(void)
{
    is_ignored = true;
}

/* Another process could wake a futex in shared memory. */
static bool waits_for_thread(const struct task *task)
{
    const struct wait *wait = &task->wait;
    const struct mapping *mapping = wait->futex ? mappings_at(wait->futex) : NULL;
    return mapping && mapping->kind != MAPPING_SHARED && wait->is_blocked && !wait->was_woken &&
           !wait->deadline;
}

static uint32_t writer_of(uint64_t address)
{
    struct rwlock lock;
    return guest_copy(&lock, (void *)address, sizeof lock) &&
                   (lock.readers & WRITE_LOCKED) == WRITE_LOCKED && lock.phase_futex & 1 &&
                   !lock.unused[0] && !lock.unused[1]
               ? lock.writer
               : 0;
}

/* The id of the thread that holds the lock, which may have exited, or 0. */
static uint32_t holder_id(const struct task *task)
{
    const struct context *call = &task->thread.context;
    uint32_t operation = call->rsi & FUTEX_CMD_MASK, expected = call->rdx;
    uint64_t word = task->wait.futex;
    struct mutex mutex;
    if (!waits_for_thread(task) || !guest_copy(&mutex, (void *)word, sizeof mutex))
        return 0;
    if (operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2)
        return mutex.lock & FUTEX_TID_MASK;
    if (operation == FUTEX_WAIT && expected == CONTENDED && mutex.lock && mutex.users &&
        (mutex.kind & MUTEX_TYPE_BITS) <= LAST_PLAIN_MUTEX_TYPE)
        return mutex.owner <= HIGHEST_ID ? mutex.owner : 0;
    bool is_robust = expected == (mutex.owner | FUTEX_WAITERS) && mutex.lock == expected;
    if (is_robust)
        return mutex.owner;
    if (operation != FUTEX_WAIT_BITSET || expected != WRITE_LOCKED)
        return 0;
    return writer_of(word - (word % 8 ? offsetof(struct rwlock, writers_futex)
                                      : offsetof(struct rwlock, phase_futex)));
}

struct task *deadlock_holder(const struct task *task)
{
    uint32_t id = holder_id(task);
    return id ? task_find(id) : NULL;
}

static NORETURN void end_in(struct task *task)
{
    current = &task->thread;
    task_load();
    struct outcome outcome = outcome_here(OUTCOME_SIGNAL, 0);
    outcome.kind = OUTCOME_DEADLOCK;
    model_hooks.end(outcome);
    __builtin_unreachable();
}

void deadlock_check_cycle(void)
{
    struct task *holder = is_ignored ? NULL : deadlock_holder(current_task);
    /* Some programs lock a mutex twice, to wait until another thread unlocks it. */
    if (holder == current_task &&
        current_task->handler_frame - current->context.rsp > DEEPEST_HANDLER)
        return;
    for (uint32_t steps = holder ? tasks_count() : 0; holder && steps; steps--) {
        if (holder == current_task)
            end_in(current_task);
        holder = deadlock_holder(holder);
    }
}

/* The signals whose handlers some thread could run, and so post a semaphore or the like. */
static uint64_t handled_signals(void)
{
    uint64_t open = 0, handled = 0;
    FOR_EACH_TASK(task)
        open |= ~task->thread.signal_mask;
    for (int number = 1; number <= SIGNAL_LIMIT; number++)
        if (signal_disposition(number) == DISPOSITION_HANDLE)
            handled |= SIGNAL_BIT(number);
    return handled & open & ~(TRAP_SIGNALS | LIBRARY_SIGNALS | SIGNAL_BIT(SIGABRT));
}

bool deadlock_is_joining(const struct task *waiter)
{
    FOR_EACH_TASK(task)
        if (waiter->wait.futex && (uint64_t)task->thread.clear_on_exit == waiter->wait.futex)
            return true;
    return false;
}

void deadlock_check_idle(void)
{
    struct task *culprit = NULL, *locker = NULL;
    FOR_EACH_TASK(task) {
        if (is_ignored || current_process->is_stopped || !waits_for_thread(task))
            return;
        culprit = !culprit || !deadlock_is_joining(task) ? task : culprit;
        locker = holder_id(task) ? task : locker;
    }
    uint64_t handled = handled_signals();
    if (timers_signals() & handled)
        return;
    /* A program may wait on a condition for ever, or for a handler, but not on a lock. With the
     * same inputs, one that has ended with no signal from outside needs none now. */
    bool has_same_inputs =
        model_patch.count == 1 && model_patch.changes->message == kernel.world->schedule_message;
    if (locker || (kernel.world->ends_unaided && (!handled || has_same_inputs)))
        end_in(locker ?: culprit);
}
