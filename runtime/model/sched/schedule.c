/* Threads run until they wait. When all do, time jumps to whatever the recording says came next,
 * so sleeping is free and inputs keep their recorded order. */
#include "model/sched/schedule.h"

#include "base/plan.h"
#include "model/fs/stream.h"
#include "model/ipc/sharers.h"
#include "model/proc/exit.h"
#include "model/proc/signals.h"
#include "model/proc/tree.h"
#include "model/sched/deadlock.h"
#include "model/sched/pause.h"
#include "model/sched/processes.h"
#include "model/sched/tasks.h"
#include "model/sched/timers.h"

/* Timeouts in a row, past the end of the recording, before the program counts as idle. */
#define IDLE_LIMIT 32
/* A single replay has time to spare, so a program that waits only for itself gets this many. */
#define SINGLE_IDLE_LIMIT 100000

static bool can_run(const struct task *task)
{
    return !task->pause.order && (!task->wait.is_blocked || task->wait.epoch != kernel.epoch);
}

bool schedule_others_can_run(void)
{
    FOR_EACH_TASK(task)
        if (task != current_task && can_run(task))
            return true;
    return false;
}

static bool any_can_run(void)
{
    return can_run(current_task) || schedule_others_can_run();
}

bool schedule_yield_process(void)
{
    return tree_has_others() && processes_yield(any_can_run);
}

static void arrive(const struct message *message)
{
    kernel.horizon = MAX(kernel.horizon, message->arrival);
    kernel.now = MAX(kernel.now, message->time);
    kernel.idle_timeouts = 0;
}

/* The first things that could end a wait, in any process. */
struct prospects {
    const struct message *message;
    struct process *receiver;
    uint64_t time, end_time;
    bool waits_for_outside, has_paused;
};

static void add_prospects(struct prospects *next, bool with_outside_signals)
{
    const struct message *message = with_outside_signals ? signals_next_from_outside() : NULL;
    next->time = sooner(next->time, timers_next_signal());
    next->end_time = MAX(next->end_time, kernel.world->end_time);
    FOR_EACH_TASK(task) {
        message = earlier(message, task->wait.message);
        next->time = sooner(sooner(next->time, task->wait.deadline), task->wait.timer);
        next->time = sooner(next->time, task->pause.until);
        next->has_paused |= task->pause.order;
        next->waits_for_outside |= task->wait.is_for_outside;
    }
    if (message && (!next->message || stream_due_time(message) < stream_due_time(next->message)))
        next->message = message, next->receiver = current_process;
}

static bool may_time_out(const struct prospects *next)
{
    bool is_patient = plan->mode != MODE_FUZZ && kernel.hung_up_at && !next->waits_for_outside;
    if (next->has_paused && next->time > kernel.now)
        kernel.time_lost += next->time - kernel.now;
    return next->has_paused || next->time <= next->end_time + kernel.time_lost ||
           kernel.idle_timeouts++ < (is_patient ? SINGLE_IDLE_LIMIT : IDLE_LIMIT);
}

bool schedule_pass_time(bool with_outside_signals)
{
    struct prospects next = {0};
    FOR_EACH_AWAKE(process)
        add_prospects(&next, with_outside_signals);
    bool has_message = next.message && (!next.time || stream_due_time(next.message) <= next.time);
    if (sharers_exist && sharers_take_turn(has_message ? next.message->time : next.time ?: FOREVER, !has_message && !next.waits_for_outside)) {
        kernel.idle_timeouts = 0;
    } else if (has_message) {
        AS_PROCESS(next.receiver)
            arrive(next.message);
    } else if (next.time && may_time_out(&next)) {
        kernel.now = MAX(kernel.now, next.time);
    } else {
        return false;
    }
    kernel.stalls = 0;
    FOR_EACH_AWAKE(process)
        timers_expire(), signals_arrive();
    wait_wake_all();
    return true;
}

static void wait_for_outside(void)
{
    if (pause_end_first(false) || schedule_pass_time(true) || signals_stop_holding())
        return;
    if (kernel.hung_up_at) {
        deadlock_check_idle();
        model_end(OUTCOME_IDLE, 0);
    }
    kernel.hung_up_at = kernel.now;
    wait_wake_all();
}

void schedule_prefer(uint32_t thread)
{
    FOR_EACH_TASK(task) {
        if (task_number(task) == thread && can_run(task) && !current_process->is_stopped) {
            current = &task->thread;
            return;
        }
    }
    schedule_next();
}

void schedule_next(void)
{
    for (;;) {
        FOR_EACH_TASK(task) {
            if (can_run(task) && !current_process->is_stopped) {
                current = &task->thread;
                return;
            }
        }
        if (!schedule_yield_process())
            wait_for_outside();
    }
}

static void on_stall(void)
{
    if (pause_end_first(false) || schedule_pass_time(true) || signals_stop_holding())
        return;
    /* The program is polling for something that will never come. */
    if (kernel.hung_up_at && kernel.stalls > STALL_LIMIT * STALL_LIMIT)
        model_end(OUTCOME_IDLE, 0);
    kernel.hung_up_at = kernel.hung_up_at ?: kernel.now;
}

void schedule_diverge(void)
{
    kernel.stalls = 0;
    kernel.on_stall = on_stall;
    /* A wake-up may have been recorded before the wait that it ended. Spurious ones are legal. */
    FOR_EACH_TASK(task)
        task->wait.was_woken |= task != current_task;
}
