/* Threads run until they wait. When all do, time jumps to whatever the recording says came next,
 * so sleeping is free and inputs keep their recorded order. */
#include "model/sched/schedule.h"

#include "base/plan.h"
#include "model/fs/stream.h"
#include "model/proc/exit.h"
#include "model/proc/signals.h"
#include "model/sched/tasks.h"
#include "model/sched/timers.h"

/* Timeouts in a row, past the end of the recording, before the program counts as idle. */
#define IDLE_LIMIT 32
/* A single replay has time to spare, so a program that waits only for itself gets this many. */
#define SINGLE_IDLE_LIMIT 100000

static bool can_run(const struct task *task)
{
    return !task->wait.is_blocked || task->wait.epoch != kernel.epoch;
}

bool schedule_others_can_run(void)
{
    FOR_EACH_TASK(task)
        if (task != current_task && can_run(task))
            return true;
    return false;
}

static void arrive(const struct message *message)
{
    kernel.horizon = MAX(kernel.horizon, message->arrival);
    kernel.now = MAX(kernel.now, message->time);
    kernel.idle_timeouts = 0;
}

static bool may_time_out(uint64_t time, bool waits_for_outside)
{
    bool is_patient = plan->mode != MODE_FUZZ && kernel.hung_up_at && !waits_for_outside;
    return time <= kernel.world->end_time ||
           kernel.idle_timeouts++ < (is_patient ? SINGLE_IDLE_LIMIT : IDLE_LIMIT);
}

bool schedule_pass_time(bool with_outside_signals)
{
    const struct message *message = with_outside_signals ? signals_next_from_outside() : NULL;
    uint64_t time = timers_next_signal();
    bool waits_for_outside = false;
    FOR_EACH_TASK(task) {
        message = earlier(message, task->wait.message);
        time = sooner(sooner(time, task->wait.deadline), task->wait.timer);
        waits_for_outside |= task->wait.is_for_outside;
    }
    if (message && (!time || stream_due_time(message) <= time))
        arrive(message);
    else if (time && may_time_out(time, waits_for_outside))
        kernel.now = MAX(kernel.now, time);
    else
        return false;
    kernel.stalls = 0;
    timers_expire();
    signals_arrive();
    wait_wake_all();
    return true;
}

void schedule_next(void)
{
    for (;;) {
        FOR_EACH_TASK(task) {
            if (can_run(task)) {
                current = &task->thread;
                return;
            }
        }
        if (schedule_pass_time(true))
            continue;
        if (kernel.hung_up_at)
            model_end(OUTCOME_IDLE, 0);
        kernel.hung_up_at = kernel.now;
        wait_wake_all();
    }
}

static void on_stall(void)
{
    if (schedule_pass_time(true))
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
