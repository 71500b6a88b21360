/* Wrapping the gate's handlers, to stop at program starts, faults, steps and interrupts. */
#include "debug/inspect.h"

#include "base/sys.h"
#include "debug/checkpoints.h"
#include "debug/evidence.h"
#include "debug/search.h"
#include "debug/stop.h"
#include "intercept/breakpoints.h"
#include "intercept/gate.h"
#include "model/proc/real.h"
#include "model/sched/switches.h"

#define TRAP_OF_INT3 3

static struct {
    struct gate_handlers inner;
    uint32_t flags; /* of the latest ORDER_RESUME */
    uint32_t programs_seen, code_seen;
    uint64_t step_from;
    bool is_in_call, is_at_fault, has_ticked;
    bool is_stepping; /* whatever brings the program back into the runtime ends the step */
    volatile bool is_interrupted;
} state;

/* gate_resume cannot set the trap flag, but a return from a signal handler can. */
extern const char inspect_step_trap[];
__asm__(".pushsection .text\ninspect_step_trap: int3\n.popsection");

static void stop(enum stop_reason reason, struct outcome outcome)
{
    search_end_run();
    switches_disarm();
    state.flags = stop_and_obey((struct stop){.reason = reason,
                                              .is_in_call = state.is_in_call,
                                              .has_ticked = state.has_ticked},
                                outcome, state.is_at_fault);
    state.is_stepping = state.is_interrupted = false;
    if (state.flags & RESUME_SEARCHES)
        search_begin_run(INSPECT_SIGNAL);
}

static bool stop_if_due(void)
{
    enum stop_reason reason = STOP_INTERRUPT;
    if (state.programs_seen != evidence.program_count)
        reason = STOP_START, state.programs_seen = evidence.program_count;
    else if (state.flags & RESUME_STOPS_AT_CODE && state.code_seen != evidence.code_count)
        reason = STOP_CODE, state.code_seen = evidence.code_count;
    else if (search_is_over(state.is_stepping))
        reason = STOP_SEARCH;
    else if (state.is_stepping && state.flags & RESUME_STEPS)
        reason = STOP_STEP;
    else if (!state.is_interrupted || search_is_passing())
        return false;
    stop(reason, (struct outcome){0});
    return true;
}

/* Runs just before the program resumes. */
static void leave(void)
{
    state.is_in_call = state.has_ticked = false;
    while (stop_if_due())
        continue;
    state.is_stepping = search_prepare_resume() || state.flags & RESUME_STEPS;
    switches_on_resume();
    if (state.is_stepping) {
        state.step_from = current->context.rip;
        current->context.rip = (uint64_t)inspect_step_trap;
    }
}

static void on_call(struct call *call)
{
    /* The call at which the model takes over re-enters this function; note it only once. */
    if (!state.is_in_call) {
        state.is_in_call = true;
        search_on_entry();
        if (search_on_tick(call))
            stop(STOP_SEARCH, (struct outcome){0});
        search_ticks++, state.has_ticked = true;
        evidence_note_call(call);
    }
    state.inner.call(call);
}

static void on_fault(void)
{
    if (search_takes_fault())
        return;
    bool asks = state.flags & RESUME_STOPS_AT_FAULTS;
    state.is_at_fault = true;
    if (search_on_tick(NULL) || asks)
        stop(STOP_FAULT, (struct outcome){0}), asks = true;
    if (!asks || state.flags & RESUME_DELIVERS) {
        search_ticks++, state.has_ticked = true;
        state.inner.fault();
    }
    state.is_at_fault = false;
}

static void do_nothing(void)
{
}

static bool on_trap(ucontext_t *interrupted)
{
    greg_t *registers = interrupted->uc_mcontext.gregs;
    if (registers[REG_RIP] == (greg_t)inspect_step_trap + 1) {
        registers[REG_RIP] = state.step_from;
        registers[REG_EFL] |= TRAP_FLAG;
        return true;
    }
    if (!state.is_stepping || !(registers[REG_EFL] & TRAP_FLAG))
        return false;
    /* A breakpoint of the schedule steps over its instruction, or switches to another thread. */
    if (registers[REG_RIP] - 1 == (greg_t)state.step_from && registers[REG_TRAPNO] == TRAP_OF_INT3)
        return breakpoints_on_trap(interrupted);
    breakpoints_settle();
    registers[REG_EFL] &= ~TRAP_FLAG;
    if (!gate_is_runtime(registers[REG_RIP]))
        gate_divert(interrupted, do_nothing);
    return true;
}

static void on_signal(siginfo_t *info, ucontext_t *interrupted)
{
    const greg_t *registers = interrupted->uc_mcontext.gregs;
    if (info->si_signo != INSPECT_SIGNAL) {
        state.inner.signal(info, interrupted);
        return;
    }
    state.is_interrupted = true;
    if (!(registers[REG_EFL] & TRAP_FLAG) && !gate_is_runtime(registers[REG_RIP]))
        gate_divert(interrupted, do_nothing);
}

void inspect_watch(void)
{
    state.inner.call = gate_handlers.call;
    state.inner.fault = gate_handlers.fault;
    gate_handlers.call = on_call;
    gate_handlers.fault = on_fault;
    state.is_at_fault = false;
}

static void on_notice(enum stop_reason reason)
{
    if (state.flags & (reason == STOP_REPORT ? RESUME_STOPS_AT_REPORT : RESUME_STOPS_AT_SPAWN))
        stop(reason, (struct outcome){0});
}

void inspect_start(int plan_fd)
{
    model_hooks.notice = on_notice;
    evidence_start(plan_fd);
    checkpoints_start();
    search_start();
    state.inner.signal = gate_handlers.signal;
    gate_handlers.signal = on_signal;
    gate_handlers.trap = on_trap;
    gate_diverting = search_on_entry;
    gate_leaving = leave;
    inspect_watch();
}

void inspect_end(struct outcome outcome)
{
    stop(STOP_END, outcome);
    if (outcome.kind != OUTCOME_TIMEOUT)
        real_exit();
}
