/* Sending, queueing and delivering signals in the model. */
#include "model/proc/signals.h"

#include "base/guest.h"
#include "intercept/signals.h"
#include "model/sched/clock.h"
#include "model/fs/descriptors.h"
#include "model/proc/process.h"
#include "model/recall.h"
#include "model/sched/wait.h"
#include "model/proc/exit.h"

#define QUEUE_LIMIT 64
#define FIRST_REALTIME 32

struct pending {
    uint32_t thread;
    siginfo_t info;
};

static struct {
    uint32_t count;
    uint32_t arrived; /* how many recorded signals from outside have arrived */
} signals PROGRAM_STATE;

static struct pending queue[QUEUE_LIMIT] PROGRAM_TABLE;

void signals_send(const siginfo_t *info, uint32_t thread)
{
    for (uint32_t i = 0; i < signals.count; i++)
        if (queue[i].info.si_signo == info->si_signo && queue[i].thread == thread &&
            (info->si_signo < FIRST_REALTIME || info->si_code == SI_TIMER))
            return;
    if (signals.count < QUEUE_LIMIT)
        queue[signals.count++] = (struct pending){thread, *info};
    wait_wake_all();
}

static bool is_ours(const struct pending *pending)
{
    return !pending->thread || pending->thread == current->id;
}

uint64_t signals_pending(void)
{
    uint64_t set = 0;
    for (uint32_t i = 0; i < signals.count; i++)
        set |= is_ours(&queue[i]) ? SIGNAL_BIT(queue[i].info.si_signo) : 0;
    return set;
}

bool signals_take(uint64_t set, siginfo_t *info)
{
    set &= signals_pending();
    for (uint32_t i = 0; set && i < signals.count; i++) {
        if (is_ours(&queue[i]) && queue[i].info.si_signo == __builtin_ctzl(set) + 1) {
            *info = queue[i].info;
            memmove(&queue[i], &queue[i + 1], (--signals.count - i) * sizeof *queue);
            return true;
        }
    }
    return false;
}

void signals_forget(int number)
{
    siginfo_t info;
    signals_take(SIGNAL_BIT(number), &info);
}

const struct message *signals_next_from_outside(void)
{
    const struct node *arrivals = &model.world->nodes[model.world->signal_node];
    bool any = signals.arrived < arrivals->message_count;
    return any ? &model.world->messages[arrivals->first_message + signals.arrived] : NULL;
}

void signals_diverge(uint32_t index)
{
    const struct message *next;
    while ((next = signals_next_from_outside()) && next->arrival < index)
        signals.arrived++;
}

void signals_arrive(void)
{
    const struct message *next;
    for (; (next = signals_next_from_outside()) && next->arrival <= model.horizon;
         signals.arrived++)
        signals_send((const siginfo_t *)next->data, 0);
}

static bool is_restartable(const struct call *call)
{
    return call->number == SYS_wait4 || call->number == SYS_waitid ||
           (call->number == SYS_futex && !call->args[3]) ||
           (call_row(call->number)->arguments[0].type == ARGUMENT_FD &&
            call->number != SYS_epoll_wait && call->number != SYS_epoll_pwait &&
            call->number != SYS_epoll_pwait2);
}

static bool has_effect(int number)
{
    enum disposition disposition = signal_disposition(number);
    return disposition == DISPOSITION_HANDLE || disposition == DISPOSITION_KILL;
}

bool signals_interrupt(struct call *call)
{
    if (!signals.count)
        return false;
    uint64_t mask = current->signal_mask, due;
    call_wait_mask(call, &mask);
    while ((due = signals_pending() & ~mask) && !has_effect(__builtin_ctzl(due) + 1))
        signals_forget(__builtin_ctzl(due) + 1);
    if (!due)
        return false;
    call->result = -EINTR;
    uint64_t deadline = current_task->wait.deadline;
    struct timespec left = clock_to_timespec(deadline ? deadline - model.now : INT64_MAX);
    if (call->number == SYS_nanosleep && call->args[1])
        guest_copy((void *)call->args[1], &left, sizeof left);
    if (call->number == SYS_clock_nanosleep && call->args[3] && !(call->args[1] & TIMER_ABSTIME))
        guest_copy((void *)call->args[3], &left, sizeof left);
    if (signal_action(__builtin_ctzl(due) + 1)->flags & SA_RESTART && is_restartable(call)) {
        current->context.rip -= SYSCALL_SIZE;
        call->result = NO_RESULT;
    }
    return true;
}

void signals_deliver(const struct call *call)
{
    if (!signals.count)
        return;
    uint64_t mask = current->signal_mask;
    siginfo_t info;
    if (call && call->result == -EINTR)
        call_wait_mask(call, &mask);
    while (signals_take(~mask, &info)) {
        bool is_own = (uint32_t)info.si_pid == model.world->pid && info.si_code <= 0;
        if (signal_disposition(info.si_signo) == DISPOSITION_KILL)
            model_end(is_own ? OUTCOME_SIGNAL : OUTCOME_KILLED, info.si_signo);
        if (signal_disposition(info.si_signo) != DISPOSITION_HANDLE)
            continue;
        if (!signal_enter_handler(&info, mask))
            model_end(OUTCOME_SIGNAL, SIGSEGV);
        mask = current->signal_mask;
    }
}

static long answer_kill(const struct call *call)
{
    bool in_group = call->number == SYS_tgkill || call->number == SYS_rt_tgsigqueueinfo;
    bool to_thread = in_group || call->number == SYS_tkill;
    int target = call->args[in_group], number = call->args[in_group + 1], pid = model.world->pid;
    if (number < 0 || number > SIGNAL_LIMIT || (to_thread && target <= 0))
        return -EINVAL;
    bool to_self =
        to_thread ? task_find(target) != NULL : target == pid || target == -pid || !target;
    /* A signal to another process has no effect. */
    if (!to_self && model.following)
        return 0;
    if (!to_self) {
        long result = recall(call);
        return result != UNANSWERABLE                      ? result
               : target == -1 || process_has_child(target) ? 0
                                                           : -ESRCH;
    }
    siginfo_t info = {.si_code = to_thread ? SI_TKILL : SI_USER};
    info.si_pid = pid;
    if (call->number == SYS_rt_sigqueueinfo || call->number == SYS_rt_tgsigqueueinfo)
        FETCH(info, call->args[in_group + 2]);
    info.si_signo = number;
    if (number && (has_effect(number) || current->signal_mask & SIGNAL_BIT(number)))
        signals_send(&info, to_thread ? target : 0);
    return 0;
}

static long answer_sigreturn(const struct call *call)
{
    (void)call;
    task_load();
    if (!signal_sigreturn())
        model_end(OUTCOME_SIGNAL, SIGSEGV);
    return NO_RESULT;
}

static long answer_sigpending(const struct call *call)
{
    uint64_t set = signals_pending() & current->signal_mask;
    STORE(call->args[0], set);
    return 0;
}

static long answer_pause(const struct call *call)
{
    (void)call;
    return BLOCKED;
}

static long answer_sigtimedwait(const struct call *call)
{
    uint64_t set;
    siginfo_t info;
    FETCH(set, call->args[0]);
    if (!signals_take(set & ~UNBLOCKABLE, &info))
        return wait_at_most(clock_fetch_timespec(call->args[2])) ?: -EAGAIN;
    if (call->args[1])
        STORE(call->args[1], info);
    return info.si_signo;
}

static long follow_sigtimedwait(const struct call *call)
{
    (void)call;
    signals_forget(model.following->result);
    return 0;
}

static long answer_signalfd(const struct call *call)
{
    int fd = call->args[0], flags = call->number == SYS_signalfd4 ? call->args[3] : 0;
    struct object *object = fd != -1          ? descriptor(fd)->object
                            : model.following ? object_of_node(model.following_node)
                                              : object_new(NODE_SIGNALFD, 0600);
    if (object->kind != NODE_SIGNALFD)
        return -EINVAL;
    FETCH(object->signals, call->args[1]);
    return fd != -1 || model.following ? fd : descriptor_open(object, O_RDWR | flags);
}

const struct answerer signal_calls[] = {
    {SYS_kill, answer_kill, answer_kill},
    {SYS_tkill, answer_kill, answer_kill},
    {SYS_tgkill, answer_kill, answer_kill},
    {SYS_rt_sigqueueinfo, answer_kill, answer_kill},
    {SYS_rt_tgsigqueueinfo, answer_kill, answer_kill},
    {SYS_rt_sigreturn, answer_sigreturn, NULL},
    {SYS_rt_sigpending, answer_sigpending, NULL},
    {SYS_rt_sigsuspend, answer_pause, NULL},
    {SYS_pause, answer_pause, NULL},
    {SYS_rt_sigtimedwait, answer_sigtimedwait, follow_sigtimedwait},
    {SYS_signalfd, answer_signalfd, answer_signalfd},
    {SYS_signalfd4, answer_signalfd, answer_signalfd},
    {0},
};
