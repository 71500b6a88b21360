/* The replay loop: the log decides which thread runs next and what its call returns. */
#include "replay/replay.h"

#include <sched.h>
#include <sys/prctl.h>

#include "base/arena.h"
#include "base/guest.h"
#include "base/plan.h"
#include "base/report.h"
#include "base/sys.h"
#include "base/trace.h"
#include "intercept/local.h"
#include "intercept/signals.h"
#include "load/aliases.h"
#include "load/overlay.h"
#include "model/ipc/sharers.h"
#include "model/model.h"
#include "model/proc/outcome.h"
#include "model/sched/tasks.h"
#include "replay/contain.h"
#include "replay/cursor.h"
#include "replay/effects.h"
#include "replay/follow.h"
#include "replay/mismatch.h"
#include "replay/turns.h"
#include "replay/watchdog.h"
#include "load/accesses.h"

struct replay replay = {.stop = NO_STOP};

static struct {
    int plan_fd;
    const struct world
        *world; /* of the process that is being replayed; NULL if the plan has none */
    uint32_t generation;
    uint32_t position; /* of a rebuilt program */
    uint32_t last_call;
    bool has_diverged;
} state;

static void run_rebuilt(void);

static bool is_target(void)
{
    return state.world && (!replay.target || state.world == replay.target);
}

static NORETURN void end(enum outcome_kind kind, uint32_t code)
{
    replay.on_end(outcome_here(kind, code));
    __builtin_unreachable();
}

static void do_nothing(void)
{
}

static NORETURN void leave_recording(const struct event *event, const char *came, bool at_call)
{
    struct text text = {0};
    mismatch_explain(&text, event, came,
                     plan->counter_count ? "the coverage probes; try --cover to leave a module out"
                                         : "an input that no syscall carried, such as memory "
                                           "shared with another process or a device, or rdrand");
    if (plan->emulation == EMULATION_FATAL || !is_target() || !replay.on_mismatch)
        fail("%s", text.data);
    if (plan->emulation == EMULATION_WARN)
        warn("%s", text.data);
    replay.on_mismatch();
    /* A trapped instruction or a fault needs no retry: it traps again on resuming. */
    gate_run(at_call ? gate_serve_call : do_nothing);
}

static NORETURN void call_differs(const struct call *call, const struct event *event)
{
    struct text came = {0};
    trace_request(&came, call);
    leave_recording(event, came.data, true);
}

/* The next event. Skips cpuid events if cpuid does not trap here. */
static const struct event *peek(void)
{
    const struct event *event;
    while ((event = cursor_peek()) && event->kind == EVENT_INSTRUCTION &&
           event->number == INSTRUCTION_CPUID && !gate_traps_cpuid())
        cursor_advance();
    return event;
}

static void take(const struct event *event, const struct call *call)
{
    if (state.world && call)
        follow_call(call, event, cursor.index);
    else if (state.world)
        follow_event(event, cursor.index);
    cursor_advance();
}

static const struct event *next_note(void)
{
    const struct event *event = cursor_peek();
    return event && event_is_note(event) ? event : NULL;
}

static void take_notes(const struct event *about)
{
    for (const struct event *note; (note = next_note()); take(note, NULL)) {
        effects_of_stores();
        effects_of_note(note, about);
    }
    effects_finish(about);
}

static const struct world *world_of(uint32_t process)
{
    for (const struct world *world = plan->worlds; world < plan->worlds + plan->world_count;
         world++)
        if (world->lineage[world->generations - 1] == process && world->log_start == cursor.start)
            return world;
    return NULL;
}

static void enter_process(uint32_t process)
{
    cursor_enter_child(process);
    if (world_of(process))
        (process ? model_enter_child : model_start)(state.world = world_of(process));
}

static void become_child(const struct call *call, uint32_t child)
{
    state.generation++;
    tasks_drop_others();
    enter_process(child);
    thread_clone(current, call);
    thread_set_fs_base(current->fs_base);
    current_task->has_result = true;
    current_task->result = 0;
}

/* Replays a fork. Returns true in the child. */
static bool follow_fork(const struct call *call, uint32_t child)
{
    const struct world *target = replay.target;
    bool on_the_way = target && state.generation + 1 < target->generations &&
                      target->lineage[state.generation + 1] == child;
    if (target ? !on_the_way : replay_fork(false) != 0)
        return false;
    if (!target)
        watchdog_start();
    become_child(call, child);
    current->id = peek() ? peek()->thread : 0;
    return true;
}

static void ignore_wake(uint32_t *word)
{
    (void)word;
}

/* Answers the call from the event. False if the thread does not resume after it. */
static bool answer_call(const struct call *call, const struct event *event)
{
    if (!call_matches(call, event))
        call_differs(call, event);
    turn_await(event);
    take(event, call);
    if (plan->verbosity >= VERBOSITY_CALLS) {
        struct text line = {0};
        trace_event(&line, event);
        trace_print(&line);
    }
    bool clones =
        call->number == SYS_clone || call->number == SYS_fork || call->number == SYS_vfork;
    if (clones && event->result > 0 && event->args[5] && follow_fork(call, event->args[5]))
        return false;
    if (clones && event->result > 0 && !event->args[5] && !task_clone(call, event->result))
        fail("the program has more threads than there is room for");
    if (!effects_of_call(call, event, next_note()))
        call_differs(call, event);
    turn_pass(event);
    take_notes(event);
    current_task->has_result = false;
    if (state.world)
        follow_finish(event);
    if (call->number == SYS_exit_group || (call->number == SYS_exit && !tasks_are_many()))
        end(OUTCOME_EXIT, call->args[0] & 0xff);
    if (call->number == SYS_exit) {
        thread_leave(ignore_wake);
        task_exit();
        return false;
    }
    if (call->number != SYS_rt_sigreturn)
        current->context.rax = event->result;
    else if (!signal_sigreturn())
        end(OUTCOME_SIGNAL, SIGSEGV);
    return true;
}

static void deliver_signal(const struct event *event)
{
    siginfo_t info;
    memcpy(&info, event_part(event, 0).data, sizeof info);
    take(event, NULL);
    if (event->flags & EVENT_BEFORE_CALL)
        current->context.rip -= SYSCALL_SIZE;
    if (!signal_enter_handler(&info, event->args[0]))
        end(OUTCOME_SIGNAL, SIGSEGV);
}

/* Applies the events before the thread's next call. False if the thread is preempted first. */
static bool run_on(void)
{
    for (;;) {
        const struct event *event = peek();
        if (!event)
            end(OUTCOME_KILLED, SIGKILL);
        if (event->kind == EVENT_END && !(event->flags & EVENT_FAULT)) {
            enum outcome_kind kind =
                event->flags & EVENT_FROM_OUTSIDE ? OUTCOME_KILLED : OUTCOME_SIGNAL;
            end(event->number ? kind : OUTCOME_EXIT, event->number ?: event->result);
        }
        if (event->kind == EVENT_PREEMPTED) {
            take(event, NULL);
            effects_of_checkpoint(event);
            take_notes(event);
            return false;
        }
        if (event->kind != EVENT_SIGNAL || event->flags & EVENT_BEFORE_CALL)
            return true;
        deliver_signal(event);
    }
}

static void start_program(const struct event *event)
{
    bool is_rebuilt =
        state.world && state.world->is_rebuilt && cursor.index == state.world->start_event;
    take(event, NULL);
    const struct launch *launch =
        effects_start_program(event, is_rebuilt ? state.world->loader : NULL);
    if (state.world)
        model_exec(launch);
    take_notes(event);
    if (is_rebuilt)
        gate_run(run_rebuilt);
}

/* Serves the thread of the next event. False if more events must be applied before any resumes. */
static bool step(void)
{
    const struct event *event = peek();
    if (!event || event->kind == EVENT_END)
        run_on();
    effects_of_stores();
    struct task *task = event->kind == EVENT_START ? current_task : task_find(event->thread);
    if (!task)
        fail("the recording is damaged: event %u is of an unknown thread", cursor.index);
    current = &task->thread;
    task_load();
    struct call call = thread_call();
    if (is_target() && cursor.index == replay.stop)
        replay.on_stop();
    state.last_call = event->kind == EVENT_CALL ? cursor.index : state.last_call;
    if (event->kind == EVENT_START && (call.number == SYS_execve || call.number == SYS_execveat)) {
        start_program(event);
    } else if (event->kind == EVENT_SIGNAL) {
        deliver_signal(event);
    } else if (event->kind == EVENT_RESUMED) {
        task->is_preempted = false;
        take(event, NULL);
    } else if (!answer_call(&call, event)) {
        return false;
    }
    return run_on();
}

static void on_call(struct call *call)
{
    if (call)
        local_arrive(call);
    while (!step())
        continue;
}

static void on_instruction(enum instruction instruction, uint64_t registers[4])
{
    const struct event *event = peek();
    if (!event || event->kind != EVENT_INSTRUCTION || event->number != instruction)
        leave_recording(event, instruction == INSTRUCTION_CPUID ? "cpuid" : "rdtsc", false);
    registers[0] = event->args[2];
    registers[3] = event->args[5];
    if (instruction != INSTRUCTION_RDTSC)
        registers[2] = event->args[4];
    if (instruction == INSTRUCTION_CPUID)
        registers[1] = event->args[3];
    take(event, NULL);
}

static void after_instruction(void)
{
    if (!run_on())
        on_call(NULL);
}

static void on_fault(void)
{
    int number = current->fault.info.si_signo;
    const struct event *event = peek();
    if (signal_enter_fault_handler())
        return;
    if (event && event->kind == EVENT_END && event->number == number)
        end(OUTCOME_SIGNAL, number);
    struct text came = {0};
    text_add(&came, "signal %d at 0x%lx", number, current->context.rip);
    leave_recording(event, came.data, false);
}

void replay_prepare(int plan_fd)
{
    state.plan_fd = plan_fd;
    arena_open_state();
    tasks_start();
    gate_stack = arena_private(GATE_STACK_SIZE) + GATE_STACK_SIZE;
    gate_use_signal_stack(arena_private(GATE_STACK_SIZE), GATE_STACK_SIZE);
    gate_start((struct gate_handlers){.call = on_call,
                                      .instruction = on_instruction,
                                      .after_instruction = after_instruction,
                                      .fault = on_fault,
                                      .signal = watchdog_on_signal});
    gate_catch(WATCHDOG_SIGNAL, SA_RESTART);
    overlay_access_entry = accesses_entry;
    overlay_start(&state.plan_fd, gate_entry);
    cursor_start();
    contain();
}

static void start_first_process(void)
{
    enter_process(0);
    start_program(peek());
    gate_handlers.after_instruction();
}

static void start_in_model(void)
{
    model_start(state.world = plan->worlds);
    model_exec(effects_start_program(plan->start, NULL));
    replay.on_mismatch();
}

void replay_run(void)
{
    cursor_enter_recording(replay.target ? replay.target->log_start : 0);
    gate_run(plan->start ? start_in_model : start_first_process);
}

long replay_fork(bool dies_with_parent)
{
    long pid = require(sys(clone, SIGCHLD), "fork");
    if (pid)
        return pid;
    gate_arm();
    aliases_unshare();
    if (dies_with_parent)
        sys(prctl, PR_SET_PDEATHSIG, SIGKILL);
    return 0;
}

static void on_relaxed_call(struct call *call)
{
    watchdog_on_call();
    model_call(call);
}

static void begin_counting(void)
{
    state.position = state.world->loaded_at;
    if (is_target() && replay.on_rebuilt_target)
        replay.on_rebuilt_target();
}

/* A rebuilt ancestor of the target becomes its child at the fork with the recorded number. */
static bool forks_towards_target(const struct call *call)
{
    bool is_clone = call->number == SYS_clone;
    if (is_clone ? call->args[0] & CLONE_THREAD
                 : call->number != SYS_fork && call->number != SYS_vfork)
        return false;
    uint32_t child = replay.target->lineage[state.generation + 1];
    if (world_of(child)->birth_order != current_process->forks + 1)
        return false;
    become_child(call, child);
    current->id = state.world->pid;
    if (is_clone && call->args[0] & CLONE_CHILD_SETTID)
        guest_copy((void *)call->args[3], &current->id, sizeof(uint32_t));
    return true;
}

static void on_counted_call(struct call *call)
{
    if (is_target() && state.position == replay.stop)
        replay.on_stop();
    bool has_forked = !is_target() && forks_towards_target(call);
    on_relaxed_call(call);
    state.last_call = state.position++;
    if (has_forked)
        begin_counting();
}

static void run_rebuilt(void)
{
    cursor.index = state.world->loaded_at;
    replay.on_rebuilt();
    begin_counting();
    gate_handlers.call = on_counted_call;
}

uint32_t replay_position(void)
{
    return state.position;
}

uint32_t replay_last_call(void)
{
    return state.last_call;
}

void replay_diverge(void)
{
    if (!state.has_diverged) {
        turns_abandon();
        contain_memory();
        model_diverge(cursor.index);
        sharers_diverge(cursor.next);
    }
    state.has_diverged = true;
    gate_handlers.call = on_relaxed_call;
    gate_handlers.instruction = model_instruction;
    gate_handlers.after_instruction = NULL;
    gate_handlers.fault = model_fault;
}
