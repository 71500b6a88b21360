/* Dispatch of calls to their handlers, and the loop that retries those that wait. */
#include "model/model.h"

#include "base/plan.h"
#include "base/trace.h"
#include "load/memory.h"
#include "model/detect/reports.h"
#include "model/detect/traversal.h"
#include "model/detect/uninit.h"
#include "model/faults.h"
#include "model/fs/descriptors.h"
#include "model/ipc/sharers.h"
#include "model/mm/mapping.h"
#include "model/proc/delivery.h"
#include "model/proc/exit.h"
#include "model/proc/signals.h"
#include "model/proc/tree.h"
#include "model/proc/variables.h"
#include "model/proc/vdso.h"
#include "model/recall.h"
#include "model/sched/deadlock.h"
#include "model/sched/pause.h"
#include "model/sched/processes.h"
#include "model/sched/schedule.h"
#include "model/sched/switches.h"
#include "model/sched/tasks.h"
#include "model/sched/timers.h"

/* A thread that never waits still lets others run this often. */
#define CALLS_BETWEEN_TURNS 64
/* The processor time that a thread counts as having used when it is preempted. */
#define TIME_SLICE (10 * MILLISECOND)

typedef long handler(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);

/* The Makefile makes handlers.inc from syscall.tab. */
#define HANDLER(number, name) handler answer_##name;
#include "handlers.inc"
#undef HANDLER
#define HANDLER(number, name) [number] = answer_##name,
static handler *const handlers[CALL_LIMIT] = {
#include "handlers.inc"
};

void model_diverge(uint32_t index)
{
    kernel.horizon = index;
    kernel.first_world = kernel.world;
    kernel.diverged_at = kernel.now;
    kernel.hooks = &model_hooks;
    memory_diverge();
    mapping_diverge();
    schedule_diverge();
}

void model_describe(struct stop *stop)
{
    stop->now = kernel.now;
    stop->hung_up_at = kernel.hung_up_at;
    stop->horizon = tree_is_in_patched_world() ? kernel.horizon : kernel.patched_horizon;
}

static long dispatch(const void *argument)
{
    const struct call *call = argument;
    const uint64_t *args = call->args;
    enum treatment treatment = call_row(call->number)->treatment;
    must(call_refusal(call));
    if (treatment == TREATMENT_MODEL && handlers[call->number])
        return handlers[call->number](args[0], args[1], args[2], args[3], args[4], args[5]);
    long recorded = recall();
    return recorded == INCONCLUSIVE && treatment == TREATMENT_SUCCEED ? 0 : recorded;
}

long model_answer(const struct call *call)
{
    struct wait *wait = &current_task->wait;
    wait->message = NULL;
    wait->timer = 0;
    long result = kernel_attempt(dispatch, call);
    if (result == BLOCKED && !wait->held &&
        call_row(call->number)->arguments[0].type == ARGUMENT_FD &&
        (wait->held = descriptor_find(call->args[0])))
        wait->held->references++;
    return result;
}

static long release_held(const void *file)
{
    file_release((struct file *)file);
    return 0;
}

void model_finish_call(void)
{
    struct file *held = current_task->wait.held;
    current_task->wait = (struct wait){0};
    current_task->has_result = false;
    if (held)
        kernel_attempt(release_held, held);
}

/* The failures that the patch injects, and those that the machine gave when it was recorded. */
static long fail_from_outside(const void *argument)
{
    struct call *call = (struct call *)argument;
    if (current_task->wait.is_blocked)
        return INCONCLUSIVE;
    if (faults_inject(call))
        return call->result;
    size_t number = call->number;
    bool was_refused =
        number < CALL_LIMIT && kernel.world->refused_calls[number / 64] >> number % 64 & 1;
    return was_refused ? recall_refusal() : INCONCLUSIVE;
}

static NORETURN void give_up(const struct call *call)
{
    char path[PATH_LIMIT];
    if (kernel.lacking && kernel.hooks->lacks && dentry_try_path(kernel.lacking, path))
        kernel.hooks->lacks(path);
    model_end(OUTCOME_INCONCLUSIVE, call->number);
}

static long result_of(const struct call *call)
{
    struct call changed = *call;
    if (current_task->has_result)
        return current_task->result;
    kernel.lacking = NULL;
    bool may_fail = kernel.fault_schedule.size || kernel.is_out_of_memory ||
                    kernel.next_refusal < kernel.world->refusal_count;
    long failure = may_fail ? kernel_attempt(fail_from_outside, &changed) : INCONCLUSIVE;
    return failure != INCONCLUSIVE ? failure : model_answer(&changed);
}

/* One try at the call of the current thread. False if it has to wait. */
static bool try_call(struct call *call)
{
    struct before before;
    bool traced = plan->verbosity >= VERBOSITY_CALLS;
    if (traced)
        parts_prepare(call, &before);
    call->result = result_of(call);
    if (call->result == SWITCHED || (call->result == BLOCKED && !delivery_interrupts(call)))
        return false;
    if (kernel.has_met_canary)
        traversal_check(call);
    if (call->result == INCONCLUSIVE)
        give_up(call);
    model_finish_call();
    if (sharers_exist)
        sharers_after_call(call);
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
            if (call.result == SWITCHED)
                return processes_resume(), run_some_task(current_process->is_stopped);
            task->wait.is_blocked = true;
            task->wait.epoch = kernel.epoch;
            if (task->wait.futex && !task->wait.deadline)
                deadlock_check_cycle();
        } else if (!task->has_exited) {
            task_load();
            if (!was_preempted && call.result == -EFAULT && vdso_would_fault(&call))
                model_fault();
            delivery_run(was_preempted ? NULL : &call);
            if (kernel.world->schedule_message)
                switches_on_resume();
            return;
        }
    }
}

static void detect(const struct call *call)
{
    if (plan->marker_count)
        reports_on_call(call);
    if (plan->detectors & DETECTOR_UNINIT)
        uninit_on_call(call);
    if (model_hooks.sink)
        model_hooks.sink(call);
}

void model_call(struct call *call)
{
    if (!kernel.has_begun) {
        kernel.has_begun = true;
        faults_begin();
        variables_apply();
    }
    if (model_hooks.call)
        model_hooks.call(call);
    if (plan->marker_count || plan->detectors)
        detect(call);
    clock_tick(call);
    timers_expire();
    if (tree_has_others() && processes_turn_is_over(call))
        schedule_yield_process();
    if (kernel.world->schedule_message && switches_on_call(call, model_retry))
        return run_some_task(current_process->is_stopped);
    bool yield = tasks_are_many() &&
                 (call->number == SYS_sched_yield || ++kernel.calls % CALLS_BETWEEN_TURNS == 0);
    run_some_task(yield || current_process->is_stopped);
}

void model_retry(void)
{
    run_some_task(false);
}

bool model_could_preempt(void)
{
    return tasks_are_many() || tree_has_others() || sharers_exist || timers_next_signal() ||
           timers_cpu_time_left();
}

bool model_is_known_to_spin(void)
{
    return kernel.world->was_preempted && !(tasks_are_many() && switches_are_given());
}

bool model_has_schedule(void)
{
    return kernel.world->schedule_message;
}

bool model_may_hurry(void)
{
    return switches_are_given() && model_is_known_to_spin();
}

void model_preempt(void)
{
    current_task->is_preempted = true;
    if (pause_end_first(true)) {
        /* It may hold what this thread is spinning on. */
    } else if (timers_cpu_time_left()) {
        clock_spend(MIN(timers_cpu_time_left(), 10 * TIME_SLICE));
        timers_expire();
    } else if (!schedule_yield_process() && !schedule_others_can_run()) {
        schedule_pass_time(false);
    }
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
    gate_timestamp(instruction, kernel.now, registers);
}

void model_fault(void)
{
    mapping_explain_fault(&current->fault.info);
    if (!signal_enter_fault_handler())
        model_end(OUTCOME_SIGNAL, current->fault.info.si_signo);
}
