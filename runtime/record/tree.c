/* The tree's lock. It goes to the longest waiter, and the kernel frees it if its holder dies. */
#include "record/tree.h"

#include <time.h>

#include "base/arena.h"
#include "base/plan.h"
#include "base/sys.h"
#include "record/log.h"

/* A waiter looks again after this long, since the one whose turn it is may have been stopped. */
#define LONGEST_WAIT (50 * MILLISECOND)
/* Others give the lock up at each call that may wait. So that they get as much time, a process that
 * has kept them waiting for longer than this stays away for as long, or until they pause. */
#define LONG_TURN (5 * MILLISECOND)
#define PAUSE (2 * MILLISECOND)
/* No owner, but kept for the waiter that has just been woken. */
#define HANDED_OVER FUTEX_WAITERS

_Static_assert(sizeof(struct tree) <= TREE_ROOM, "the log's file has no room for the tree");

struct tree *tree;

static uint64_t taken_at, stays_away_until;

void tree_open(void)
{
    tree = tree ?: arena_file(sizeof *tree, event_log.fd, plan->log_offset - PAGE - TREE_ROOM);
}

static bool change(uint32_t from, uint32_t to)
{
    return __sync_bool_compare_and_swap(&tree->lock, from, to);
}

static bool wake_one(void)
{
    return sys(futex, &tree->lock, FUTEX_WAKE, 1) > 0;
}

/* The kernel's list is free for this, since the runtime keeps the program's own. */
static void register_robust_list(struct real_thread *self)
{
    self->robust_head = (struct robust_list_head){.list.next = &self->robust_head.list,
                                                  .list_op_pending = (void *)&tree->lock};
    sys(set_robust_list, &self->robust_head, sizeof self->robust_head);
}

static void stay_away(const struct real_thread *self)
{
    for (uint64_t seen = 0;
         seen != tree->acquisitions && !self->has_caught && sys_now() < stays_away_until;) {
        seen = tree->acquisitions;
        sys(nanosleep, (&(struct timespec){0, PAUSE}));
    }
    stays_away_until = 0;
}

void tree_lock(struct real_thread *self)
{
    if (!self->robust_head.list.next)
        register_robust_list(self);
    if (stays_away_until)
        stay_away(self);
    /* One that has waited cannot tell whether others still do. */
    for (uint32_t waiters = 0;;) {
        uint32_t seen = __atomic_load_n(&tree->lock, __ATOMIC_SEQ_CST);
        if (!(seen & FUTEX_TID_MASK) && (waiters || seen != HANDED_OVER)) {
            if (!change(seen, self->thread.id | waiters | (seen & FUTEX_WAITERS)))
                continue;
            tree->deaths += !!(seen & FUTEX_OWNER_DIED);
            tree->acquisitions++;
            taken_at = sys_now();
            return;
        }
        if (change(seen, seen | FUTEX_WAITERS)) {
            sys(futex, &tree->lock, FUTEX_WAIT, seen | FUTEX_WAITERS,
                (&(struct timespec){0, LONGEST_WAIT}));
            waiters = FUTEX_WAITERS;
        }
    }
}

void tree_unlock(struct real_thread *self)
{
    if (change(self->thread.id, 0))
        return;
    __atomic_store_n(&tree->lock, HANDED_OVER, __ATOMIC_SEQ_CST);
    uint64_t now = sys_now();
    if (wake_one())
        stays_away_until = now - taken_at > LONG_TURN ? now + (now - taken_at) : 0;
    else if (change(HANDED_OVER, 0))
        wake_one();
}

bool tree_lock_is_wanted(void)
{
    /* Requeueing the waiters to where they are counts them. */
    return __atomic_load_n(&tree->lock, __ATOMIC_RELAXED) & FUTEX_WAITERS &&
           sys(futex, &tree->lock, FUTEX_REQUEUE, 0, 1, &tree->lock) > 0;
}
