/* Catching, logging and delivering asynchronous signals. */
#include "record/signals.h"

#include "base/sys.h"
#include "intercept/signals.h"
#include "record/kernel.h"
#include "record/log.h"
#include "record/sharing.h"

#define MIRRORED_FLAGS (SA_RESTART | SA_NOCLDSTOP | SA_NOCLDWAIT)

static void set_kernel_mask(uint64_t mask)
{
    mask &= ~TRAP_SIGNALS;
    sys(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

void record_hold_signals(void)
{
    set_kernel_mask(~0UL);
}

void record_mirror_mask(void)
{
    if (!real_current->has_caught)
        set_kernel_mask(current->signal_mask);
}

void record_mirror_action(int number)
{
    const struct action *action = signal_action(number);
    if (TRAP_SIGNALS & SIGNAL_BIT(number))
        return;
    if (signal_disposition(number) == DISPOSITION_HANDLE)
        gate_catch(number, action->flags & MIRRORED_FLAGS);
    else
        gate_release(number, action->handler, action->flags & MIRRORED_FLAGS);
}

uint64_t record_ignored_signals(void)
{
    uint64_t ignored = 0;
    for (int number = 1; number <= SIGNAL_LIMIT; number++)
        if (signal_action(number)->handler == SIG_IGN)
            ignored |= SIGNAL_BIT(number);
    return ignored;
}

int record_fatal_signal(const struct call *call)
{
    if (call->number != SYS_kill && call->number != SYS_tkill && call->number != SYS_tgkill)
        return 0;
    const uint64_t *args = call->args + (call->number == SYS_tgkill);
    int self = call->number == SYS_kill ? (uint32_t)sys(getpid) : current->id, number = args[1];
    bool fatal = (int)args[0] == self && number >= 1 && number <= SIGNAL_LIMIT &&
                 signal_disposition(number) == DISPOSITION_KILL &&
                 !(current->signal_mask & SIGNAL_BIT(number));
    return fatal ? number : 0;
}

static NORETURN void raise_fatally(int number)
{
    uint64_t only = SIGNAL_BIT(number);
    gate_release(number, SIG_DFL, 0);
    sys(rt_sigprocmask, SIG_UNBLOCK, &only, NULL, sizeof only);
    long self = sys(gettid);
    sys(tkill, self, number);
    sys_exit(128 + number);
}

void record_die(int number, uint8_t flags)
{
    sharing_leave();
    log_event((struct event){.kind = EVENT_END, .flags = flags, .number = number}, NULL, 0);
    raise_fatally(number);
}

void record_catch_signal(siginfo_t *info, ucontext_t *interrupted)
{
    struct real_thread *self = threads_self();
    greg_t *place = &interrupted->uc_mcontext.gregs[REG_RIP];
    /* Only a signal that the runtime keeps for itself gets here without a handler. */
    if (signal_disposition(info->si_signo) == DISPOSITION_KILL)
        raise_fatally(info->si_signo);
    if (self->has_caught)
        return;
    self->caught = *info;
    self->has_caught = true;
    *(uint64_t *)&interrupted->uc_sigmask = ~TRAP_SIGNALS;
    if (*place >= (greg_t)kernel_call_start && *place < (greg_t)kernel_call_end)
        *place = (greg_t)kernel_call_cancelled;
}

bool record_deliver_signal(const struct call *interrupted, uint8_t flags)
{
    struct real_thread *self = real_current;
    if (!self->has_caught)
        return false;
    siginfo_t info = self->caught;
    int number = info.si_signo;
    self->has_caught = false;
    /* Another thread may have changed the action meanwhile. */
    if (signal_disposition(number) == DISPOSITION_KILL)
        record_die(number, EVENT_FROM_OUTSIDE);
    bool handled = signal_disposition(number) == DISPOSITION_HANDLE;
    if (handled) {
        uint64_t mask = current->signal_mask;
        if (interrupted && interrupted->result == -EINTR)
            call_wait_mask(interrupted, &mask);
        struct event event = {
            .kind = EVENT_SIGNAL, .flags = flags, .number = number, .args = {mask}};
        log_event(event, &(struct bytes){(uint8_t *)&info, sizeof info}, 1);
        if (flags & EVENT_BEFORE_CALL)
            current->context.rip -= SYSCALL_SIZE;
        if (!signal_enter_handler(&info, mask))
            record_die(SIGSEGV, 0);
        record_mirror_action(number);
    }
    record_mirror_mask();
    return handled;
}
