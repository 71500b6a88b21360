/* Passing the scheduler lock with futexes. */
#include "model/proc/real.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/arena.h"
#include "base/sys.h"
#include "intercept/gate.h"

#define CARRIED_LIMIT 8
/* How often the first process looks whether one of the others has died with the lock. */
#define WATCH_NANOSECONDS (50 * MILLISECOND)

enum turn {
    TURN_WAITING,
    TURN_RUNNING,
    TURN_OVER
};

struct real_process *real_self;

static struct {
    struct carried {
        void *data, *copy;
        size_t size;
    } carried[CARRIED_LIMIT];
    size_t count;
    struct real_process *first;
} real;

void real_carry(volatile void *data, size_t size)
{
    for (size_t i = 0; i < real.count; i++)
        if (real.carried[i].data == data)
            return;
    real.carried[real.count++] = (struct carried){(void *)data, NULL, size};
}

void real_start(void)
{
    real_carry(&kernel, sizeof kernel);
    real_carry(&arena_state_used, sizeof arena_state_used);
    for (struct carried *each = real.carried; each < real.carried + real.count; each++)
        each->copy = kernel_allocate(each->size);
    real_self = real.first = NEW(struct real_process, .turn = TURN_RUNNING);
    arena_share_state();
}

/* False if none is left. */
static bool reap(int options)
{
    int status;
    long pid;
    while ((pid = sys(wait4, -1, &status, options, NULL)) > 0)
        if (status)
            sys_exit(STATUS_FAILURE);
    return !pid;
}

static void give(struct real_process *to, enum turn turn)
{
    __atomic_store_n(&to->turn, turn, __ATOMIC_RELEASE);
    sys(futex, &to->turn, FUTEX_WAKE, 1);
}

static NORETURN void finish(void)
{
    if (model_hooks.flush)
        model_hooks.flush(true);
    if (real_self == real.first)
        reap(0);
    sys_exit(0);
}

static void await_turn(void)
{
    struct timespec watch = {0, WATCH_NANOSECONDS}, *limit = real_self == real.first ? &watch : 0;
    uint32_t turn;
    for (bool is_alone = false; !(turn = __atomic_load_n(&real_self->turn, __ATOMIC_ACQUIRE));) {
        if (is_alone)
            sys_exit(STATUS_FAILURE);
        if (sys(futex, &real_self->turn, FUTEX_WAIT, TURN_WAITING, limit) == -ETIMEDOUT)
            is_alone = !reap(WNOHANG);
    }
    if (turn == TURN_OVER)
        finish();
    for (struct carried *each = real.carried; each < real.carried + real.count; each++)
        memcpy(each->data, each->copy, each->size);
}

bool real_fork(struct real_process *child)
{
    bool is_first = real_self == real.first;
    if (is_first)
        reap(WNOHANG);
    long pid = sys(clone, is_first ? SIGCHLD : SIGCHLD | CLONE_PARENT);
    if (pid < 0)
        kernel_fail(INCONCLUSIVE);
    if (pid) {
        child->next = real.first->next;
        real.first->next = child;
        return false;
    }
    sys(prctl, PR_SET_PDEATHSIG, SIGKILL);
    gate_arm();
    real_self = child;
    await_turn();
    if (model_hooks.forked)
        model_hooks.forked();
    return true;
}

static void pass_lock(struct real_process *to)
{
    for (struct carried *each = real.carried; each < real.carried + real.count; each++)
        memcpy(each->copy, each->data, each->size);
    real_self->turn = TURN_WAITING;
    give(to, TURN_RUNNING);
}

void real_switch(struct real_process *to)
{
    pass_lock(to);
    await_turn();
}

void real_leave(struct real_process *to)
{
    if (real_self == real.first) {
        real_switch(to);
        __builtin_unreachable();
    }
    struct real_process *before = real.first;
    while (before->next != real_self)
        before = before->next;
    before->next = real_self->next;
    pass_lock(to);
    finish();
}

void real_exit(void)
{
    if (!real_self)
        sys_exit(0);
    for (struct real_process *each = real.first; each; each = each->next)
        if (each != real_self)
            give(each, TURN_OVER);
    finish();
}
