/* Running from a snapshot, in a fork for each run, or on and on. */
#include "fuzz/executor/run.h"

#include <time.h>

#include "base/arena.h"
#include "base/bytes.h"
#include "base/plan.h"
#include "base/report.h"
#include "base/sys.h"
#include "fuzz/executor/exits.h"
#include "fuzz/executor/persistent.h"
#include "fuzz/executor/profile.h"
#include "fuzz/feedback/coverage.h"
#include "fuzz/feedback/sinks.h"
#include "load/announcement.h"
#include "snapshot/snapshot.h"
#include "model/decoded/encoding.h"
#include "model/model.h"
#include "model/mm/paging.h"
#include "model/proc/exit.h"
#include "model/proc/real.h"
#include "model/sched/switches.h"
#include "model/sched/tasks.h"
#include "replay/replay.h"
#include "replay/watchdog.h"

#define STATE_BYTES 16

static struct {
    struct run *result; /* in shared memory */
    const struct world *world;
    uint32_t snapshot_event, last_input;
    uint64_t allowed, allowed_at; /* the timeout that the timer is set for, and since which tick */
    uint64_t *detached_time;      /* of the snapshot point */
    int timer;
    enum executor_kind kind;
    bool is_tree, is_spent, is_fork, has_come_back, is_watched, has_passed_exit_point;
    bool (*has_detached_enough)(uint64_t detached_time);
    /* For an incremental snapshot: the message to stop at, and which ones were read earlier. */
    uint32_t stop_message;
    bool *is_past;
    void (*resume)(void);
    bool (*snapshot_fault)(uint64_t address);
    void *back[5];
    struct vector_state vectors;
} runner;

static void on_end(struct outcome outcome)
{
    watchdog_end_run();
    runner.result->outcome = outcome;
    runner.result->has_exited_early &= outcome.kind == OUTCOME_IDLE;
    if (runner.is_watched && outcome.kind != OUTCOME_SIGNAL && outcome.kind != OUTCOME_TIMEOUT)
        exits_finish_watching();
    else if (runner.is_watched)
        exits_rule_out();
    if (runner.result->has_detached)
        real_exit();
    coverage_collect(runner.result->has_exited_early);
    if (runner.is_fork)
        sys_exit(0);
    __builtin_longjmp(runner.back, 1);
}

static bool is_of_this_point(const struct message *message)
{
    return message->node - runner.world->first_node < runner.world->node_count &&
           (!runner.is_tree || message->flags & MESSAGE_IN_TREE);
}

/* Keeps a deterministic reservoir sample of the messages read, as targets for mutation. */
static void on_input(uint32_t index)
{
    const struct message *message = &plan->messages[index];
    struct run *run = runner.result;
    if (runner.is_watched && message->weight)
        exits_rule_out();
    if (index == runner.last_input || !message->weight || !is_of_this_point(message) ||
        message->snapshot_point < runner.snapshot_event ||
        (runner.is_past && (runner.is_past[index] || !run_can_stop_at(index))))
        return;
    runner.last_input = index;
    uint32_t slot = run->targets_seen++;
    if (slot < TARGET_LIMIT)
        run->target_count++;
    else
        slot = hash_step(slot, index * 0x10001UL) % run->targets_seen;
    if (slot < TARGET_LIMIT)
        run->targets[slot] = index;
}

/* Its first word, with no digits, and any status code in the first two words. 0 if it is not text.
 */
static uint32_t state_of(struct bytes reply)
{
    uint64_t hash = 1;
    size_t size = MIN(bytes_span(reply, is_in_text), STATE_BYTES), words = 0;
    for (size_t at = 0; at < size && words < 2 && reply.data[at] >= ' '; at++) {
        size_t digits = bytes_span(bytes_from(reply, at), is_digit);
        if (digits == 3 && (!at || reply.data[at - 1] == ' '))
            hash = hash_step(hash,
                             reply.data[at] << 16 | reply.data[at + 1] << 8 | reply.data[at + 2]);
        else if (!digits && !words)
            hash = hash_step(hash, reply.data[at]);
        words += reply.data[at] == ' ';
        at += digits - !!digits;
    }
    return size >= MIN(reply.size, 4) ? hash | 1 : 0;
}

/* Once the buffer is full, later writes overwrite its second half. */
static void on_output(struct bytes start, bool is_to_socket)
{
    struct run *run = runner.result;
    if (is_to_socket && run->state_count < STATE_LIMIT)
        run->state_count += (run->states[run->state_count] = state_of(start)) != 0;
    if (run->output_size + start.size >= OUTPUT_LIMIT)
        run->output[OUTPUT_LIMIT / 2] = OUTPUT_CUT, run->output_size = OUTPUT_LIMIT / 2 + 1;
    memcpy(run->output + run->output_size, start.data, start.size);
    run->output_size += start.size;
    run->output[run->output_size++] = start.size < MODEL_START_SHOWN ? ' ' : OUTPUT_CUT;
}

static void on_sink(const struct call *call)
{
    uint32_t key = sinks_key(call);
    runner.result->has_sink |= key;
    if (key && !runner.result->new_sink && !sinks_is_kept(key))
        runner.result->new_sink = key;
}

static void collect_if_detached(void)
{
    if (runner.result->has_detached)
        coverage_collect_flushed();
}

void run_start(void)
{
    runner.result = arena_shared(sizeof *runner.result);
    exits_start();
}

void run_enter(const struct world *world, const struct snapshot_point *snapshot_point,
               enum executor_kind kind, uint64_t *detached_time)
{
    runner.detached_time = detached_time;
    runner.kind = kind == EXECUTOR_PERSISTENT && !persistent_start() ? EXECUTOR_RESTORING : kind;
    model_hooks.end = on_end, model_hooks.input = on_input;
    model_hooks.sink = plan->detectors ? on_sink : NULL;
    model_hooks.wrote = plan->blackbox ? NULL : on_output;
    watchdog_end_run();
    /* An executor that was lost may have left counts behind. */
    collect_if_detached();
    runner.world = world;
    runner.snapshot_event = snapshot_point->event;
    runner.is_tree = snapshot_point->is_tree;
    runner.resume = gate_serve_call;
    /* The executor's own loop stays on the stack that it was called on. */
    gate_stack = arena_private(GATE_STACK_SIZE) + GATE_STACK_SIZE;
    replay_diverge();
    paging_start();
    vectors_save(&runner.vectors);
}

static bool on_write_fault(uint64_t address)
{
    return coverage_on_write_fault(address) ||
           (runner.snapshot_fault && runner.snapshot_fault(address));
}

static void end_at_next_input(const struct call *call)
{
    if (!persistent_is_back(call))
        return;
    runner.has_come_back = true;
    task_load();
    vectors_save(&runner.vectors);
    on_end((struct outcome){.kind = OUTCOME_EXIT});
}

/* A persistent executor has no teardown, and so no use for exit points. */
static void watch_calls(void (*hook)(const struct call *call))
{
    model_hooks.call = runner.kind == EXECUTOR_PERSISTENT ? end_at_next_input : hook;
}

/* A run can corrupt the watchdog. This timer's signal has no handler, so it kills a stuck
 * executor. */
static void arm_last_resort_timer(uint64_t timeout)
{
    if (timeout == runner.allowed && watchdog_ticks() == runner.allowed_at && !runner.is_fork)
        return;
    runner.allowed = timeout, runner.allowed_at = watchdog_ticks();
    uint64_t time = 2 * timeout + STUCK_TIME;
    struct itimerspec limit = {.it_value = {time / SECOND, time % SECOND}};
    /* A fork has no timer yet. This clock counts the kernel's time too, as in a loop of faults. */
    while (sys(timer_settime, runner.timer, 0, &limit, NULL))
        require(sys(timer_create, CLOCK_PROCESS_CPUTIME_ID,
                    &(struct sigevent){.sigev_signo = SIGVTALRM}, &runner.timer),
                "make a timer");
}

static void start_timers(void)
{
    watchdog_start();
    arm_last_resort_timer(runner.allowed);
}

/* The rest of the run is left to a fork, so that the snapshot can still be restored. */
static void on_detach(void)
{
    int status = 0;
    runner.result->detached_at = sys_now();
    if (runner.has_detached_enough && runner.has_detached_enough(*runner.detached_time)) {
        runner.result->has_exited_early = true;
        on_end((struct outcome){.kind = OUTCOME_IDLE});
    }
    if (runner.is_watched)
        exits_leave_counters();
    runner.result->has_detached = true;
    coverage_flush(false);
    long pid = runner.is_fork ? 0 : replay_fork(true);
    if (pid) {
        if (sys(wait4, pid, &status, 0, NULL) < 0 || status)
            sys_exit(STATUS_FAILURE);
        watchdog_end_run();
        __builtin_longjmp(runner.back, 1);
    }
    runner.is_fork = true;
    model_hooks.call = NULL;
    snapshot_abandon();
    watchdog_carry();
    start_timers();
}

void run_prepare(void)
{
    model_hooks.detach = on_detach, model_hooks.forked = start_timers;
    model_hooks.flush = coverage_flush;
    coverage_collect(false);
    watch_calls(NULL);
    if (runner.kind == EXECUTOR_FORKING)
        return;
    if (runner.kind == EXECUTOR_RESTORING)
        snapshot_take();
    runner.snapshot_fault = gate_handlers.write_fault;
    gate_handlers.write_fault = on_write_fault;
    coverage_protect();
    watchdog_start();
}

static NORETURN void enter_program(uint64_t timeout)
{
    arm_last_resort_timer(timeout);
    task_reload();
    vectors_load(&runner.vectors);
    watchdog_begin_run(timeout);
    gate_run(runner.resume);
}

bool run_can_stop_at(uint32_t message)
{
    uint32_t kind = plan->nodes[plan->messages[message].node].kind;
    return kind == NODE_STREAM || kind == NODE_SOCKET;
}

static void on_input_on_the_way(uint32_t index)
{
    if (index != runner.stop_message) {
        runner.is_past[index] = true;
        return;
    }
    watchdog_end_run();
    task_load();
    vectors_save(&runner.vectors);
    runner.resume = model_retry;
    __builtin_longjmp(runner.back, 1);
}

/* No snapshot can hold several processes. */
static void give_up_incremental(void)
{
    watchdog_end_run();
    __builtin_longjmp(runner.back, 1);
}

static __attribute__((noinline)) void run_until_back(uint64_t timeout)
{
    if (!__builtin_setjmp(runner.back))
        enter_program(timeout);
}

bool run_prepare_incremental(struct patch patch, uint32_t message, uint64_t timeout)
{
    model_use_patch(patch);
    runner.stop_message = message;
    runner.is_past = arena_private(plan->message_count);
    model_hooks.input = on_input_on_the_way, model_hooks.detach = give_up_incremental;
    watchdog_start();
    run_until_back(timeout);
    model_hooks.input = on_input;
    if (runner.resume != model_retry)
        return false;
    paging_settle(0, RUNTIME_START);
    run_prepare();
    return true;
}

/* Returns the wait status. */
static int fork_and_run(uint64_t timeout, void (*prepare)(void))
{
    int status = 0;
    long pid = replay_fork(true);
    if (!pid) {
        runner.is_fork = true;
        if (prepare)
            profile_count_as_fuzzer(), prepare();
        watchdog_start();
        enter_program(timeout);
    }
    sys(wait4, pid, &status, 0, NULL);
    return status;
}

static void run_in_fork(uint64_t timeout)
{
    if (fork_and_run(timeout, NULL))
        sys_exit(STATUS_FAILURE);
}

static void note_exit_point(const struct call *call)
{
    runner.has_passed_exit_point |= exits_include(call);
}

void run_in_scratch_fork(struct patch patch, uint64_t timeout, void (*prepare)(void))
{
    model_use_patch(patch);
    watch_calls(note_exit_point);
    runner.result->has_detached = false;
    fork_and_run(timeout, prepare);
    collect_if_detached();
    watch_calls(NULL);
}

bool run_has_passed_exit_point(void)
{
    return runner.has_passed_exit_point;
}

static void run_in_place(uint64_t timeout)
{
    runner.has_come_back = false;
    run_until_back(timeout);
    if (runner.world->schedule_message)
        switches_disarm();
    runner.is_spent =
        runner.kind == EXECUTOR_PERSISTENT ? !runner.has_come_back : !snapshot_restore();
}

const struct run *run_once(struct patch patch, uint64_t timeout)
{
    model_use_patch(patch);
    runner.last_input = UINT32_MAX;
    runner.result->has_exited_early = runner.result->has_detached = false;
    runner.result->target_count = runner.result->targets_seen = runner.result->output_size = 0;
    runner.result->state_count = runner.result->new_sink = runner.result->has_sink = 0;
    (runner.kind == EXECUTOR_FORKING ? run_in_fork : run_in_place)(timeout);
    if (runner.result->has_detached)
        *runner.detached_time +=
            plan->repeatable ? NOMINAL_TREE : sys_now() - runner.result->detached_at;
    collect_if_detached();
    return runner.result;
}

static void end_at_exit_point(const struct call *call)
{
    if (runner.result->has_exited_early || !exits_include(call))
        return;
    runner.result->has_exited_early = true;
    model_end(OUTCOME_IDLE, 0);
}

const struct run *run_to_exit_point(struct patch patch, uint64_t timeout)
{
    watch_calls(end_at_exit_point);
    run_once(patch, timeout);
    watch_calls(NULL);
    return runner.result;
}

void run_limit_detaching(bool (*has_detached_enough)(uint64_t detached_time))
{
    runner.has_detached_enough = has_detached_enough;
}

const struct run *run_watched(struct patch patch, uint64_t timeout)
{
    watch_calls(exits_watch_call), runner.is_watched = true;
    run_once(patch, timeout);
    watch_calls(NULL), runner.is_watched = false;
    return runner.result;
}

const struct run *run_with_fill(struct patch patch, uint64_t timeout, uint8_t byte)
{
    announcement_fill(byte);
    run_once(patch, timeout);
    announcement_fill(plan->filling->byte);
    return runner.result;
}

bool run_is_possible(void)
{
    return !runner.is_spent;
}

bool run_has_detached(void)
{
    return runner.result->has_detached;
}
