/* Postponing the signals that arrive during a hook. It costs nothing until one does, whereas
 * blocking them would add two calls to each. */
#include "guest/hook/signals.h"

#include <ucontext.h>

#include "base/guest.h"
#include "base/sys.h"

#define SIGNAL_LIMIT 64
#define SIGNAL_BIT(number) (1UL << ((number) - 1))
#define SIGCANCEL 32
/* The thread could not go on with these pending. */
#define URGENT                                                                                     \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGILL) |          \
     SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS) | SIGNAL_BIT(SIGABRT) | SIGNAL_BIT(SIGCANCEL))

typedef void handler(int number, siginfo_t *info, void *context);

struct kernel_action {
    handler *handler;
    uint64_t flags, restorer, mask;
};

__thread struct signals_thread signals_thread;

/* The last real handler of each signal. A vfork child shares this, and so must not be able to
 * change it by resetting its signals. */
static struct kernel_action actions[SIGNAL_LIMIT + 1];

static handler on_signal;

static struct kernel_action wrapped(struct kernel_action action)
{
    action.handler = on_signal;
    action.flags |= SA_SIGINFO;
    return action;
}

static void postpone(int number, siginfo_t *info, ucontext_t *context)
{
    uint64_t bit = SIGNAL_BIT(number);
    struct kernel_action action = wrapped(actions[number]);
    sys(rt_sigprocmask, SIG_BLOCK, &bit, NULL, sizeof bit);
    *(uint64_t *)&context->uc_sigmask |= bit;
    __atomic_or_fetch(&signals_thread.postponed, bit, __ATOMIC_RELAXED);
    if (action.flags & SA_RESETHAND)
        sys(rt_sigaction, number, &action, NULL, sizeof bit);
    long process = sys(getpid), thread = sys(gettid);
    sys(rt_tgsigqueueinfo, process, thread, number, info);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    if (!signals_thread.is_in_hook) {
        /* This signal may have arrived just as a hook ended, and its handler may not return. */
        *(uint64_t *)&((ucontext_t *)context)->uc_sigmask &= ~signals_thread.postponed;
        signals_release();
        actions[number].handler(number, info, context);
    } else if (SIGNAL_BIT(number) & URGENT) {
        uint64_t postponed = __atomic_exchange_n(&signals_thread.postponed, 0, __ATOMIC_RELAXED);
        signals_release();
        actions[number].handler(number, info, context);
        signals_hold();
        __atomic_or_fetch(&signals_thread.postponed, postponed, __ATOMIC_RELAXED);
    } else {
        postpone(number, info, context);
    }
}

void signals_deliver_postponed(void)
{
    uint64_t postponed = __atomic_exchange_n(&signals_thread.postponed, 0, __ATOMIC_RELAXED);
    sys(rt_sigprocmask, SIG_UNBLOCK, &postponed, NULL, sizeof postponed);
}

long signals_set_action(const struct call *call)
{
    unsigned number = call->args[0];
    struct kernel_action *new = (void *)call->args[1], *old = (void *)call->args[2], action;
    if (number > SIGNAL_LIMIT || call->args[3] != sizeof action.mask)
        return -EINVAL;
    struct kernel_action previous = actions[number];
    if (new && guest_copy(&action, new, sizeof action) &&
        (uintptr_t)action.handler > (uintptr_t)SIG_IGN) {
        actions[number] = action;
        action = wrapped(action);
        new = &action;
    }
    long result = sys(rt_sigaction, number, new, old, sizeof action.mask);
    if (!result && old && old->handler == on_signal) {
        old->handler = previous.handler;
        old->flags &= previous.flags | ~(uint64_t)SA_SIGINFO;
    }
    return result;
}
