/* Queueing signals and taking them out again. */
#include "model/proc/signals.h"

#include "model/proc/tree.h"
#include "model/sched/tasks.h"
#include "model/sched/wait.h"

#define FIRST_REALTIME 32
#define STOP_SIGNALS                                                                               \
    (SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU))

struct queued_signal {
    struct queued_signal *next;
    int *overrun;
    siginfo_t info;
};

bool signal_has_effect(int number)
{
    enum disposition disposition = signal_disposition(number);
    return disposition == DISPOSITION_HANDLE || disposition == DISPOSITION_KILL;
}

static void unlink_signal(struct queued_signal **link)
{
    struct queued_signal *taken = *link;
    *link = taken->next;
    kernel_free_block(taken, sizeof *taken);
    current_process->signal_count--;
}

static void discard_from(struct queued_signal **link, uint64_t set)
{
    while (*link)
        if (SIGNAL_BIT((*link)->info.si_signo) & set)
            unlink_signal(link);
        else
            link = &(*link)->next;
}

void signals_discard(uint64_t set)
{
    if (!current_process->signal_count)
        return;
    discard_from(&current_process->signals, set);
    FOR_EACH_TASK(task)
        discard_from(&task->signals, set);
}

static bool send(const siginfo_t *info, struct task *task, int *overrun)
{
    int number = info->si_signo;
    struct task *receiver = task ?: task_find(current_process->pid) ?: current_task;
    if (number == SIGCONT || SIGNAL_BIT(number) & STOP_SIGNALS)
        signals_discard(number == SIGCONT ? STOP_SIGNALS : SIGNAL_BIT(SIGCONT));
    if (!signal_has_effect(number) && !(receiver->thread.signal_mask & SIGNAL_BIT(number)))
        return true;
    struct queued_signal **link = task ? &task->signals : &current_process->signals;
    for (; *link; link = &(*link)->next) {
        siginfo_t *queued = &(*link)->info;
        if (overrun && (*link)->overrun == overrun && info->si_code == SI_TIMER) {
            queued->si_overrun = MIN(1L + queued->si_overrun + info->si_overrun, INT32_MAX);
            return true;
        }
        if (queued->si_signo == number && number < FIRST_REALTIME && info->si_code != SI_TIMER)
            return true;
    }
    if (number >= FIRST_REALTIME && !overrun && info->si_code != SI_USER &&
        current_process->signal_count >= current_process->limits[RLIMIT_SIGPENDING].rlim_cur)
        return false;
    *link = kernel_allocate_block(sizeof **link);
    **link = (struct queued_signal){NULL, overrun, *info};
    current_process->signal_count++;
    current_process->signal_wakeups++;
    wait_wake_all();
    return true;
}

bool signals_send(const siginfo_t *info, struct task *task)
{
    return send(info, task, NULL);
}

void signals_send_for_timer(const siginfo_t *info, struct task *task, int *overrun)
{
    send(info, task, overrun);
}

void signals_raise(int number)
{
    siginfo_t info = {.si_signo = number, .si_code = SI_USER};
    info.si_pid = current_process->pid;
    info.si_uid = current_credentials->user.real;
    signals_send(&info, current_task);
}

uint64_t signals_in(const struct queued_signal *queue)
{
    uint64_t set = 0;
    for (; queue; queue = queue->next)
        set |= SIGNAL_BIT(queue->info.si_signo);
    return set;
}

uint64_t signals_pending(void)
{
    return signals_in(current_task->signals) | signals_in(current_process->signals);
}

uint64_t signals_due(uint64_t set)
{
    uint64_t shared = signals_in(current_process->signals) & set;
    const struct task *main = shared ? task_find(current_process->pid) : NULL;
    if (main && main != current_task && (!main->is_preempted || main->pause.order))
        shared &= main->thread.signal_mask & ~main->wait.signals;
    return shared | (signals_in(current_task->signals) & set);
}

/* The signals of faults come first, then the lowest. */
static bool take_from(struct queued_signal **link, uint64_t set, siginfo_t *info)
{
    set &= signals_in(*link);
    if (!set)
        return false;
    int number = __builtin_ctzl(set & TRAP_SIGNALS ?: set) + 1;
    while ((*link)->info.si_signo != number)
        link = &(*link)->next;
    *info = (*link)->info;
    if ((*link)->overrun)
        *(*link)->overrun = info->si_overrun;
    unlink_signal(link);
    return true;
}

bool signals_take(uint64_t set, siginfo_t *info)
{
    return take_from(&current_task->signals, set, info) ||
           take_from(&current_process->signals, set, info);
}

static const struct message *next_recorded(void)
{
    const struct node *arrivals = &plan->nodes[kernel.world->signal_node];
    bool any = kernel.signals_arrived < arrivals->message_count;
    return any ? &plan->messages[arrivals->first_message + kernel.signals_arrived] : NULL;
}

/* What a process that the model runs has sent in the recording, it sends again by itself. */
static bool is_from_outside(const struct message *message)
{
    const siginfo_t *info = (const void *)message->data;
    bool has_sender = info->si_code <= 0 || info->si_signo == SIGCHLD;
    return !(message->flags & MESSAGE_OWN) && info->si_signo > 0 &&
           info->si_signo <= SIGNAL_LIMIT && !(has_sender && tree_replaces(info->si_pid));
}

const struct message *signals_next_from_outside(void)
{
    const struct message *next = next_recorded();
    bool is_held = next && current_process->held_signals && is_from_outside(next) &&
                   current_process->held_signals & SIGNAL_BIT(*(const int *)next->data);
    return is_held ? NULL : next;
}

bool signals_stop_holding(void)
{
    bool has_held = false;
    FOR_EACH_AWAKE(process) {
        has_held |= process->held_signals;
        process->held_signals = 0;
    }
    return has_held;
}

bool signals_hasten(int number, uint32_t outward_calls)
{
    const struct message *next;
    while ((next = next_recorded()) && !is_from_outside(next))
        kernel.signals_arrived++;
    const siginfo_t *info = next ? (const void *)next->data : NULL;
    /* One that reports an event, as SIGCHLD does, cannot come before that event. */
    if (!next || info->si_signo != number || next->prompt > outward_calls ||
        (info->si_code > 0 && info->si_code != SI_KERNEL))
        return false;
    kernel.signals_arrived++;
    return signals_send(info, NULL);
}

void signals_arrive(void)
{
    const struct message *next;
    for (; (next = signals_next_from_outside()) && next->arrival <= kernel.horizon;
         kernel.signals_arrived++) {
        if (is_from_outside(next))
            signals_send((const void *)next->data, NULL);
    }
}
