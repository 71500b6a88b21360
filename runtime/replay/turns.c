/* A shared pointer to the next event that needs a turn. */
#include "replay/turns.h"

#include <limits.h>
#include <linux/futex.h>

#include "base/arena.h"
#include "base/sys.h"
#include "replay/cursor.h"

static struct turns {
    const struct event *next;
    uint32_t changes, waiters;
    bool abandoned;
} *turns;

static bool needs_turn(const struct event *event)
{
    bool forks =
        event->number == SYS_clone || event->number == SYS_fork || event->number == SYS_vfork;
    return event->kind == EVENT_CALL &&
           (event->flags & (EVENT_TO_STDOUT | EVENT_TO_STDERR) || (forks && event->args[5]));
}

static void announce(void)
{
    __atomic_add_fetch(&turns->changes, 1, __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&turns->waiters, __ATOMIC_SEQ_CST))
        sys(futex, &turns->changes, FUTEX_WAKE, INT_MAX);
}

static void move_on(const struct event *event)
{
    while (event < log_end() && !needs_turn(event))
        event = event_next(event);
    __atomic_store_n(&turns->next, event, __ATOMIC_SEQ_CST);
    announce();
}

void turns_start(void)
{
    turns = arena_shared(sizeof *turns);
    move_on(cursor.next);
}

void turn_await(const struct event *event)
{
    if (!turns || !needs_turn(event))
        return;
    __atomic_add_fetch(&turns->waiters, 1, __ATOMIC_SEQ_CST);
    for (;;) {
        uint32_t seen = __atomic_load_n(&turns->changes, __ATOMIC_SEQ_CST);
        if (__atomic_load_n(&turns->next, __ATOMIC_SEQ_CST) == event || turns->abandoned)
            break;
        sys(futex, &turns->changes, FUTEX_WAIT, seen);
    }
    __atomic_sub_fetch(&turns->waiters, 1, __ATOMIC_SEQ_CST);
}

void turn_pass(const struct event *event)
{
    if (turns && needs_turn(event))
        move_on(event_next(event));
}

void turns_abandon(void)
{
    if (!turns)
        return;
    turns->abandoned = true;
    announce();
}
