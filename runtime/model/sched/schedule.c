/* Threads run until they wait. When all do, time jumps to whatever the recording says came next,
 * so sleeping is free and inputs keep their recorded order. */
#include "model/sched/schedule.h"

#include "model/objects.h"
#include "model/proc/signals.h"
#include "model/sched/timers.h"
#include "model/proc/exit.h"

/* Timeouts in a row, past the end of the recording, before the program counts as idle. */
#define IDLE_LIMIT 32
#define PROMPT_PATIENCE (100 * MILLISECOND)

static uint32_t idle_timeouts PROGRAM_STATE;

void schedule_diverge(void)
{
    /* A wake-up may have been recorded before the wait that it ended. Spurious ones are legal. */
    for (struct task *task = current_task->next; task != current_task; task = task->next)
        task->wait.was_woken = true;
}

static bool can_run(const struct task *task)
{
    return !task->wait.is_blocked || task->wait.epoch != model.epoch;
}

bool schedule_others_can_run(void)
{
    for (struct task *task = current_task->next; task != current_task; task = task->next)
        if (can_run(task))
            return true;
    return false;
}

static void arrive(const struct message *message)
{
    model.horizon = MAX(model.horizon, message->arrival);
    model.now = MAX(model.now, message->event->time);
    idle_timeouts = 0;
}

/* A reply is delayed, letting timers fire first, if the program has not sent the request yet. */
static uint64_t due_time(const struct message *message)
{
    bool is_early =
        message->prompt && object_of_node(message->node)->socket.bytes_sent < message->prompt;
    return message->event->time + (is_early ? PROMPT_PATIENCE : 0);
}

bool schedule_pass_time(bool with_outside_signals)
{
    const struct message *message = with_outside_signals ? signals_next_from_outside() : NULL;
    uint64_t time = timers_next_signal();
    struct task *start = current_task->next, *task = start;
    do {
        message = earlier(message, task->wait.message);
        time = sooner(sooner(time, task->wait.deadline), task->wait.timer);
        task = task->next;
    } while (task != start);

    if (message && (!time || due_time(message) <= time))
        arrive(message);
    else if (time && (time <= model.world->end_time || idle_timeouts++ < IDLE_LIMIT))
        model.now = MAX(model.now, time);
    else
        return false;
    model.stalls = 0;
    timers_expire();
    signals_arrive();
    wait_wake_all();
    return true;
}

void schedule_next(void)
{
    for (;;) {
        struct task *start = current_task->next, *task = start;
        do {
            if (can_run(task)) {
                current = &task->thread;
                return;
            }
            task = task->next;
        } while (task != start);
        if (schedule_pass_time(true))
            continue;
        if (model.hung_up_at)
            model_end(OUTCOME_IDLE, 0);
        model.hung_up_at = model.hung_up_at ?: model.now;
        wait_wake_all();
    }
}

static void on_stall(void)
{
    if (schedule_pass_time(true))
        return;
    /* The program is polling for something that will never come. */
    if (model.hung_up_at && model.stalls > STALL_LIMIT * STALL_LIMIT)
        model_end(OUTCOME_IDLE, 0);
    model.hung_up_at = model.hung_up_at ?: model.now;
}

void schedule_start(void)
{
    wait_on_stall = on_stall;
}
