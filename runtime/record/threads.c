/* Starting and ending real threads, and the fair lock that serialises them. */
#include "record/threads.h"

#include <limits.h>
#include <sched.h>

#include "base/arena.h"
#include "base/sys.h"
#include "record/kernel.h"

/* A thread's record and stacks share an aligned block, so a stack address leads to the record. */
#define BLOCK_SIZE (1024 * 1024UL)
#define SIGNAL_STACK_OFFSET (64 * 1024UL)

static struct {
    struct real_thread *all;
    unsigned running;
    uint32_t next_ticket, now_serving;
    void (*start)(const struct call *call);
} threads;

const struct second_lock *scheduler_second_lock;

static struct real_thread *new_block(void)
{
    struct real_thread *thread = threads.all;
    while (thread && thread->in_use)
        thread = thread->next;
    if (!thread) {
        thread = (void *)ROUND_UP((uint64_t)arena_private(2 * BLOCK_SIZE), BLOCK_SIZE);
        thread->next = threads.all;
        threads.all = thread;
    }
    thread->in_use = true;
    thread->has_caught = false;
    thread->robust_head.list.next = NULL;
    return thread;
}

static void *stack_of(struct real_thread *thread)
{
    return (char *)thread + BLOCK_SIZE - 16;
}

static void use_signal_stack(struct real_thread *thread)
{
    gate_use_signal_stack((char *)thread + SIGNAL_STACK_OFFSET, GATE_STACK_SIZE);
}

struct real_thread *threads_self(void)
{
    return (void *)ROUND_DOWN((uint64_t)__builtin_frame_address(0), BLOCK_SIZE);
}

void threads_start(void)
{
    struct real_thread *self = new_block();
    self->thread.id = sys(gettid);
    use_signal_stack(self);
    threads.running = 1;
    scheduler_lock(self);
}

bool threads_are_many(void)
{
    return threads.running > 1;
}

void threads_after_fork(void)
{
    for (struct real_thread *thread = threads.all; thread; thread = thread->next)
        thread->in_use = thread == real_current;
    threads.running = 1;
    threads.next_ticket = threads.now_serving + 1;
    current->id = sys(gettid);
    real_current->has_caught = false;
    real_current->robust_head.list.next = NULL;
    gate_arm();
}

static void run_thread(void)
{
    struct real_thread *self = threads_self();
    use_signal_stack(self);
    gate_arm();
    scheduler_lock(self);
    threads.start(&self->first_call);
    gate_resume();
}

long threads_clone(const struct call *call, void (*start)(const struct call *call))
{
    struct real_thread *child = new_block();
    thread_clone(&child->thread, call);
    child->first_call = *call;
    threads.start = start;
    uint64_t flags = call->args[0] & ~(CLONE_CHILD_SETTID | CLONE_PARENT_SETTID);
    long id = kernel_clone(flags | CLONE_CHILD_CLEARTID, stack_of(child), run_thread,
                           &child->in_use, call->args[4]);
    if (is_error(id))
        child->in_use = false;
    else
        child->thread.id = id, threads.running++;
    return id;
}

static void wake_one(uint32_t *word)
{
    sys(futex, word, FUTEX_WAKE, 1);
}

void threads_exit(int status)
{
    thread_leave(wake_one);
    threads.running--;
    scheduler_unlock();
    for (;;)
        sys(exit, status);
}

void threads_abandon_locks(void)
{
    struct thread *self = current;
    for (struct real_thread *each = threads.all; each; each = each->next) {
        current = &each->thread;
        current->clear_on_exit = NULL;
        if (each->in_use)
            thread_leave(wake_one);
    }
    current = self;
}

/* Waiters sleep on their ticket's futex bit, so an unlock rarely wakes any but the next one. */
static uint32_t ticket_bit(uint32_t ticket)
{
    return 1U << ticket % 32;
}

void scheduler_unlock(void)
{
    if (scheduler_second_lock)
        scheduler_second_lock->unlock();
    uint32_t next = __atomic_add_fetch(&threads.now_serving, 1, __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&threads.next_ticket, __ATOMIC_SEQ_CST) != next)
        sys(futex, &threads.now_serving, FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, NULL, NULL,
            ticket_bit(next));
}

void scheduler_lock(struct real_thread *self)
{
    uint32_t ticket = __atomic_fetch_add(&threads.next_ticket, 1, __ATOMIC_SEQ_CST), serving;
    while ((serving = __atomic_load_n(&threads.now_serving, __ATOMIC_SEQ_CST)) != ticket)
        sys(futex, &threads.now_serving, FUTEX_WAIT_BITSET_PRIVATE, serving, NULL, NULL,
            ticket_bit(ticket));
    current = &self->thread;
    gate_stack = stack_of(self);
    if (scheduler_second_lock)
        scheduler_second_lock->lock();
}

bool scheduler_lock_is_wanted(void)
{
    return __atomic_load_n(&threads.next_ticket, __ATOMIC_RELAXED) != threads.now_serving + 1 ||
           (scheduler_second_lock && scheduler_second_lock->is_wanted());
}
