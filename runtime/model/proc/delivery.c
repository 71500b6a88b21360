/* Interrupting calls, and delivering signals. */
#include "model/proc/delivery.h"

#include "base/guest.h"
#include "model/proc/exit.h"
#include "model/proc/signals.h"
#include "model/sched/clock.h"

static bool is_restartable(const struct call *call)
{
    long number = call->number;
    if (current_task->wait.deadline || number == SYS_epoll_wait || number == SYS_epoll_pwait ||
        number == SYS_epoll_pwait2)
        return false;
    return number == SYS_wait4 || number == SYS_waitid || number == SYS_futex ||
           call_row(number)->arguments[0].type == ARGUMENT_FD || current_task->wait.held;
}

static void store_time_left(const struct call *call)
{
    uint64_t deadline = current_task->wait.deadline;
    uint64_t left = deadline ? deadline - kernel.now : INT64_MAX;
    struct timespec time = clock_to_timespec(left);
    long number = call->number;
    uint64_t address = number == SYS_nanosleep                          ? call->args[1]
                       : number == SYS_ppoll                            ? call->args[2]
                       : number == SYS_select || number == SYS_pselect6 ? call->args[4]
                                                                        : 0;
    if (number == SYS_clock_nanosleep && !(call->args[1] & TIMER_ABSTIME))
        address = call->args[3];
    time.tv_nsec /= number == SYS_select ? MICROSECOND : 1;
    if (address && address < RUNTIME_START)
        guest_copy((void *)address, &time, sizeof time);
}

bool delivery_interrupts(struct call *call)
{
    if (!current_process->signal_count)
        return false;
    uint64_t mask = current->signal_mask, due;
    siginfo_t dropped;
    call_wait_mask(call, &mask);
    while ((due = signals_due(~mask)) && !signal_has_effect(__builtin_ctzl(due) + 1))
        signals_take(due & -due, &dropped);
    if (!due)
        return false;
    call->result = current_task->wait.messages_done ?: (long)current_task->wait.done ?: -EINTR;
    store_time_left(call);
    if (call->result == -EINTR && signal_action(__builtin_ctzl(due) + 1)->flags & SA_RESTART &&
        is_restartable(call)) {
        current->context.rip -= SYSCALL_SIZE;
        call->result = NO_RESULT;
    }
    return true;
}

void delivery_run(const struct call *call)
{
    if (!current_process->signal_count)
        return;
    uint64_t mask = current->signal_mask;
    siginfo_t info;
    if (call && call->result == -EINTR)
        call_wait_mask(call, &mask);
    while (signals_take(signals_due(~mask), &info)) {
        bool is_own = (uint32_t)info.si_pid == current_process->pid && info.si_code <= 0;
        if (signal_disposition(info.si_signo) == DISPOSITION_KILL)
            model_end(is_own ? OUTCOME_SIGNAL : OUTCOME_KILLED, info.si_signo);
        if (signal_disposition(info.si_signo) != DISPOSITION_HANDLE)
            continue;
        if (!signal_enter_handler(&info, mask))
            model_end(OUTCOME_SIGNAL, SIGSEGV);
        current_task->handler_frame = current_task->handler_frame ?: current->context.rsp;
        mask = current->signal_mask;
    }
}
