/* A shared pointer to the next event that must keep its order across processes. */
#include "replay/turns.h"

#include <limits.h>
#include <linux/futex.h>

#include "base/arena.h"
#include "base/plan.h"
#include "base/sys.h"
#include "replay/cursor.h"

static struct turns {
    const struct event *next;
    uint32_t changes, waiters;
    bool abandoned;
    bool is_alive[]; /* by process, at that event */
} *turns;

static bool is_fork(const struct event *event)
{
    return event->kind == EVENT_CALL && event->result > 0 && event->args[5] &&
           (event->number == SYS_clone || event->number == SYS_fork || event->number == SYS_vfork);
}

static bool needs_turn(const struct event *event)
{
    return is_fork(event) ||
           (event->kind == EVENT_CALL && event->flags & (EVENT_TO_STDOUT | EVENT_TO_STDERR));
}

/* A child whose parent was killed in the middle of the fork is not replayed, so nobody waits for
 * it. */
static bool is_awaited(const struct event *event)
{
    if (event->process >= plan->process_count || !turns->is_alive[event->process])
        return false;
    if (is_fork(event) && event->args[5] < plan->process_count)
        turns->is_alive[event->args[5]] = true;
    turns->is_alive[event->process] = event->kind != EVENT_END;
    return needs_turn(event);
}

static void announce(void)
{
    __atomic_add_fetch(&turns->changes, 1, __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&turns->waiters, __ATOMIC_SEQ_CST))
        sys(futex, &turns->changes, FUTEX_WAKE, INT_MAX);
}

static void move_on(const struct event *event)
{
    while (event < log_end() && event->size && !is_awaited(event))
        event = event_next(event);
    __atomic_store_n(&turns->next, event, __ATOMIC_SEQ_CST);
    announce();
}

void turns_start(void)
{
    turns = arena_shared(sizeof *turns + plan->process_count + 1);
    turns->is_alive[0] = true;
    move_on(cursor.next);
}

void turn_await(const struct event *event)
{
    if (!turns || !needs_turn(event))
        return;
    __atomic_add_fetch(&turns->waiters, 1, __ATOMIC_SEQ_CST);
    for (;;) {
        uint32_t seen = __atomic_load_n(&turns->changes, __ATOMIC_SEQ_CST);
        if (__atomic_load_n(&turns->next, __ATOMIC_SEQ_CST) >= event || turns->abandoned)
            break;
        sys(futex, &turns->changes, FUTEX_WAIT, seen);
    }
    __atomic_sub_fetch(&turns->waiters, 1, __ATOMIC_SEQ_CST);
}

void turn_pass(const struct event *event)
{
    if (turns && needs_turn(event) && turns->next == event)
        move_on(event_next(event));
}

void turns_abandon(void)
{
    if (!turns)
        return;
    turns->abandoned = true;
    announce();
}
