/* Only the running thread's switches have breakpoints, so other threads pay nothing for them. */
#include "model/sched/switches.h"

#include <sched.h>

#include "base/guest.h"
#include "intercept/breakpoints.h"
#include "intercept/modrm.h"
#include "load/overlay.h"
#include "model/proc/signals.h"
#include "model/proc/tree.h"
#include "model/sched/pause.h"
#include "model/sched/schedule.h"
#include "model/sched/switch_text.h"
#include "model/sched/tasks.h"
#include "model/sched/timers.h"

/* Threads that never wait do not keep a paused one from running for longer than this. */
#define CALLS_OF_PAUSE 4096
#define HLT 0xf4

struct progress_of_switch {
    uint64_t places[2]; /* in the object's code and in a trampoline; either may be 0 */
    uint32_t hits;
    bool is_done;
    /* Of an instruction that is split, until its thread goes on. */
    struct bytes memory;
    uint64_t loaded, rip;
};

static struct {
    const struct process *process; /* NULL until the schedule begins */
    void (*run_current)(void);
    uint32_t count, due, next, outward_calls, calls_in_pause;
    uint64_t completing; /* the address of a split instruction that is about to store */
    struct thread_switch list[SWITCH_LIMIT];
    struct progress_of_switch progress[SWITCH_LIMIT];
} switches PROGRAM_STATE;

/* Like the breakpoints themselves, this is in no snapshot. */
static struct {
    const struct task *task;
    bool has_breakpoints;
} armed;

const struct switch_observer *switch_observer;

bool switches_are_given(void)
{
    return switches.count;
}

static bool is_pending(uint32_t i)
{
    return !switches.progress[i].is_done && switches.list[i].thread == task_number(current_task);
}

/* A signal from outside is kept back for the line that is to send it. */
static void hold_signals(void)
{
    current_process->held_signals = 0;
    for (uint32_t i = 0; i < switches.count; i++)
        if (!switches.progress[i].is_done && switches.list[i].signal - 1 < SIGNAL_LIMIT)
            current_process->held_signals |= SIGNAL_BIT(switches.list[i].signal);
}

static bool pause_thread(uint64_t delay, int signal, uint32_t next)
{
    pause_end(next);
    pause_begin(delay, signal);
    switches.next = next, switches.calls_in_pause = 0;
    return true;
}

/* Returns whether the thread is paused. */
static bool carry_out(uint32_t i)
{
    const struct thread_switch *each = &switches.list[i];
    switches.progress[i].is_done = true;
    armed.task = NULL;
    if (!each->signal)
        return pause_thread(each->delay * MICROSECOND, 0, each->to);
    hold_signals();
    if (each->signal > SIGNAL_LIMIT || !(kernel.world->movable_signals & SIGNAL_BIT(each->signal)))
        return false;
    if (timers_hasten(each->signal) || signals_hasten(each->signal, switches.outward_calls))
        return tasks_are_many() && !signals_due(~current->signal_mask) && pause_thread(0, 0, 0);
    /* Another process of the run may send it, if that is given the time. */
    return tree_has_others() && pause_thread(LONGEST_DELAY, each->signal, 0);
}

/* The switch that is due at this hit, or -1. If there is one, the thread comes here again after it,
 * and the others count the hit then. */
static int count_hit(uint64_t place, long number, bool may_switch)
{
    uint32_t here = 0;
    for (uint32_t i = 0; i < switches.count; i++) {
        const struct progress_of_switch *progress = &switches.progress[i];
        bool is_here = place ? progress->places[0] == place || progress->places[1] == place
                             : !switches.list[i].binary && switches.list[i].address == number;
        if (is_here && is_pending(i) && may_switch && progress->hits + 1 >= switches.list[i].hit)
            return i;
        here |= (is_here && is_pending(i)) << i;
    }
    for (; here; here &= here - 1)
        switches.progress[__builtin_ctz(here)].hits++;
    return -1;
}

static void preempt(void)
{
    struct task *task = current_task;
    bool yields = carry_out(switches.due);
    task->is_preempted = true;
    if (yields)
        schedule_prefer(switches.next);
    switches.run_current();
}

static bool on_breakpoint(void *context, ucontext_t *interrupted)
{
    (void)context;
    if (switches.process != current_process)
        return armed.task = NULL, false;
    uint64_t place = interrupted->uc_mcontext.gregs[REG_RIP];
    int due = count_hit(place, 0, place != switches.completing);
    switches.completing = 0;
    if (due < 0)
        return true;
    struct progress_of_switch *progress = &switches.progress[switches.due = due];
    if (switches.list[due].split && !switches.list[due].signal) {
        struct bytes memory = modrm_unlocked_update(interrupted);
        if (memory.size && guest_copy(&progress->loaded, memory.data, memory.size))
            progress->memory = memory, progress->rip = place;
    }
    gate_divert(interrupted, preempt);
    return true;
}

/* With the old value back in memory, the instruction stores what it had computed from that. A
 * signal is never handled inside an instruction, so then it runs whole, after the handler. */
static void complete_split(struct progress_of_switch *progress)
{
    if (current->context.rip == progress->rip) {
        guest_copy((void *)progress->memory.data, &progress->loaded, progress->memory.size);
        switches.completing = progress->rip;
    }
    progress->memory.size = 0;
}

void switches_disarm(void)
{
    if (armed.has_breakpoints)
        breakpoints_clear(on_breakpoint);
    armed.task = NULL, armed.has_breakpoints = false;
}

/* The hit counts once the debugger has taken that away, to step over it. */
static bool has_debuggers_breakpoint(uint64_t place)
{
    uint8_t byte;
    return plan->inspects && guest_copy(&byte, (void *)place, 1) && byte == HLT;
}

static void arm(void)
{
    switches_disarm();
    armed.task = current_task;
    for (uint32_t i = 0; i < switches.count; i++) {
        const struct thread_switch *each = &switches.list[i];
        struct progress_of_switch *progress = &switches.progress[i];
        if (progress->memory.size && each->thread == task_number(current_task))
            complete_split(progress);
        if (!each->binary || !is_pending(i))
            continue;
        /* Its object may be loaded later. */
        if (!overlay_places(each->binary, each->address, progress->places))
            armed.task = NULL;
        for (int n = 0; n < 2; n++)
            if (progress->places[n] && !has_debuggers_breakpoint(progress->places[n]))
                breakpoint_set(progress->places[n], on_breakpoint, NULL);
        armed.has_breakpoints = true;
    }
}

void switches_on_resume(void)
{
    if (switches.process != current_process)
        return;
    if (switches.count && armed.task != current_task)
        arm();
    if (switch_observer)
        switch_observer->resume();
}

/* envfuzz/world/concurrency.py has the same two rules. */
static bool begins_schedule(const struct call *call)
{
    if (call->number == SYS_clone)
        return call->args[0] & CLONE_THREAD;
    return call->number == SYS_rt_sigaction && call->args[1] && call->args[0] - 1 < SIGNAL_LIMIT &&
           kernel.world->movable_signals & SIGNAL_BIT(call->args[0]);
}

static bool is_outward(const struct call *call)
{
    switch (call->number) {
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_close:
        return (int)call->args[0] > 2;
    case SYS_clone:
        return !(call->args[0] & CLONE_THREAD);
    default:
        return call->number == SYS_fork || call->number == SYS_vfork || call->number == SYS_kill;
    }
}

static void begin(void (*run_current)(void))
{
    uint32_t message = kernel.world->schedule_message;
    message_was_read(message);
    switches.process = current_process;
    switches.run_current = run_current;
    switches.count = switch_text_read(message_bytes(message), switches.list);
    hold_signals();
    /* The turns of the threads must not depend on where the run has left the recording. */
    kernel.calls = 0;
}

bool switches_on_call(const struct call *call, void (*run_current)(void))
{
    if (switches.process != current_process) {
        if (begins_schedule(call) && kernel.world == &plan->worlds[model_patch.world] &&
            current_process->pid == kernel.world->pid)
            begin(run_current);
        return false;
    }
    if (switch_observer)
        switch_observer->call(call);
    if (!switches.count)
        return false;
    if (++switches.calls_in_pause % CALLS_OF_PAUSE == 0)
        pause_end_first(true);
    bool yields = false;
    for (int due; (due = count_hit(0, call->number, !yields)) >= 0;)
        yields = carry_out(due);
    switches.outward_calls += is_outward(call);
    if (yields)
        schedule_prefer(switches.next);
    return yields;
}
