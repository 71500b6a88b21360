/* Dispatch of calls to the parts of the model, and the loop that retries those that wait. */
#include "model/model.h"

#include "base/plan.h"
#include "base/trace.h"
#include "intercept/local.h"
#include "intercept/signals.h"
#include "load/memory.h"
#include "model/sched/clock.h"
#include "model/fs/descriptors.h"
#include "model/proc/exit.h"
#include "model/faults.h"
#include "model/mm/mapping.h"
#include "model/fs/names.h"
#include "model/proc/process.h"
#include "model/recall.h"
#include "model/sched/schedule.h"
#include "model/proc/signals.h"
#include "model/sched/timers.h"
#include "model/proc/variables.h"

/* A thread that never waits still lets others run this often. */
#define CALLS_BETWEEN_TURNS 64

static const struct answerer *answerers[CALL_LIMIT];

static long start_parts(const struct call *call)
{
    (void)call;
    objects_start();
    descriptors_inherit();
    names_start();
    clock_start();
    schedule_start();
    process_start();
    return 0;
}

void model_start(const struct world *world)
{
    const struct answerer *lists[] = {descriptor_calls, io_calls,      path_calls,   status_calls,
                                      socket_calls,     poll_calls,    epoll_calls,  clock_calls,
                                      timer_calls,      signal_calls,  thread_calls, process_calls,
                                      mapping_calls,    control_calls, traffic_calls};
    for (size_t i = 0; i < COUNT(lists); i++)
        for (const struct answerer *entry = lists[i]; entry->answer; entry++)
            answerers[entry->number] = entry;
    model = (struct model){.world = world};
    model_attempt(start_parts, NULL);
}

static long follow_other(const struct call *call)
{
    (void)call;
    if (model.following->kind == EVENT_DESCRIPTOR && model.following_node != NO_NODE)
        descriptors_follow_note(model.following, object_of_node(model.following_node));
    if (model.following->kind == EVENT_SIGNAL)
        signals_forget(model.following->number);
    if (model.following->kind == EVENT_START)
        descriptors_close_on_exec(), timers_forget();
    return 0;
}

void model_follow(const struct event *event, uint32_t index, const struct call *call)
{
    model.following = event;
    model.following_node = model.world->event_nodes[index];
    model.horizon = index;
    model.now = MAX(model.now, event->time);
    const struct answerer *entry =
        call && event->number < CALL_LIMIT ? answerers[event->number] : 0;
    bool took_effect = !is_error(event->result) || event->result == -EINPROGRESS;
    if (!call)
        model_attempt(follow_other, NULL);
    else if (entry && entry->follow && took_effect)
        model_attempt(entry->follow, call);
    model.following = NULL;
}

void model_diverge(uint32_t index)
{
    model.horizon = index;
    model.stalls = 0;
    memory_diverge();
    mapping_diverge();
    signals_diverge(index);
    timers_diverge();
    schedule_diverge();
}

void model_describe(struct stop *stop)
{
    stop->now = model.now;
    stop->hung_up_at = model.hung_up_at;
    stop->horizon = model.horizon;
}

static long dispatch(const struct call *call)
{
    struct call local = *call;
    if (local_serve(&local) || faults_inject(&local))
        return local.result;
    const struct answerer *entry = (size_t)call->number < CALL_LIMIT ? answerers[call->number] : 0;
    enum treatment treatment = call_row(call->number)->treatment;
    long refusal = call_refusal(call);
    if (refusal)
        return refusal;
    if (treatment == TREATMENT_MODEL && entry)
        return entry->answer(&local);
    return treatment == TREATMENT_SUCCEED ? recall_or_succeed(call) : recall(call);
}

/* One try at the call of the current thread. False if it has to wait. */
static bool try_call(struct call *call)
{
    struct task *task = current_task;
    struct before before;
    bool traced = plan->verbosity >= VERBOSITY_CALLS;
    if (traced)
        parts_prepare(call, &before);
    task->wait.message = NULL;
    task->wait.timer = 0;
    call->result = task->is_new ? 0 : model_attempt(dispatch, call);
    task->is_new = false;
    if (call->result == BLOCKED && !signals_interrupt(call))
        return false;
    if (call->result == UNANSWERABLE)
        model_end(OUTCOME_INCONCLUSIVE, call->number);
    task->wait = (struct wait){0};
    if (call->result == NO_RESULT)
        return true;
    current->context.rax = call->result;
    if (traced) {
        struct text line = {0};
        trace_finished(&line, call, &before);
        trace_print(&line);
    }
    return true;
}

/* Finds a thread that can run, and makes it current and ready to resume. */
static void run_some_task(bool yield)
{
    for (;; yield = true) {
        if (yield)
            schedule_next();
        struct task *task = current_task;
        struct call call = thread_call();
        bool was_preempted = task->is_preempted;
        task->is_preempted = false;
        if (!was_preempted && !try_call(&call)) {
            task->wait.is_blocked = true;
            task->wait.epoch = model.epoch;
        } else if (!task->has_exited) {
            task_load();
            signals_deliver(was_preempted ? NULL : &call);
            return;
        }
    }
}

void model_call(struct call *call)
{
    static uint32_t calls PROGRAM_STATE;
    if (!model.has_begun) {
        model.has_begun = true;
        variables_apply();
        faults_begin();
    }
    clock_tick(call);
    timers_expire();
    bool yield =
        tasks_are_many() && (call->number == SYS_sched_yield || ++calls % CALLS_BETWEEN_TURNS == 0);
    run_some_task(yield);
}

void model_retry(void)
{
    run_some_task(false);
}

bool model_could_preempt(void)
{
    return tasks_are_many() || timers_next_signal();
}

bool model_is_known_to_spin(void)
{
    return model.world->was_preempted;
}

void model_preempt(void)
{
    current_task->is_preempted = true;
    if (!schedule_others_can_run())
        schedule_pass_time(false);
    run_some_task(true);
}

void model_instruction(enum instruction instruction, uint64_t registers[4])
{
    if (instruction == INSTRUCTION_CPUID) {
        if (!recall_cpuid(registers))
            gate_execute(instruction, registers);
        return;
    }
    clock_tick(NULL);
    gate_timestamp(instruction, model.now, registers);
}

void model_fault(void)
{
    if (!signal_enter_fault_handler())
        model_end(OUTCOME_SIGNAL, current->fault.info.si_signo);
}
