/* Wrapping the gate's handlers, to stop at program starts, faults, steps and interrupts. */
#include "debug/inspect.h"

#include "base/sys.h"
#include "intercept/breakpoints.h"
#include "intercept/gate.h"
#include "model/sched/switches.h"
#include "debug/evidence.h"
#include "debug/stop.h"
#include "model/proc/real.h"

static struct {
    struct gate_handlers inner;
    uint32_t flags; /* of the latest ORDER_RESUME */
    uint32_t programs_seen, code_seen;
    uint64_t step_from;
    const struct thread *preempted; /* during its step, which ends only when it runs again */
    bool is_in_call, is_at_fault, has_stepped;
    volatile bool is_interrupted;
} state;

/* gate_resume cannot set the trap flag, but a return from a signal handler can. */
extern const char inspect_step_trap[];
__asm__(".pushsection .text\ninspect_step_trap: int3\n.popsection");

static void stop(enum stop_reason reason, struct outcome outcome)
{
    switches_disarm();
    state.flags = stop_and_obey(reason, outcome, state.is_at_fault);
    switches_on_resume();
    state.has_stepped = state.is_interrupted = false;
    state.preempted = NULL;
}

static bool is_stepping(void)
{
    return state.flags & RESUME_STEPS && (!state.preempted || state.preempted == current);
}

/* Runs just before the program resumes. */
static void leave(void)
{
    if (state.programs_seen != evidence.program_count) {
        state.programs_seen = evidence.program_count;
        stop(STOP_START, (struct outcome){0});
    } else if (state.flags & RESUME_STOPS_AT_CODE && state.code_seen != evidence.code_count) {
        state.code_seen = evidence.code_count;
        stop(STOP_CODE, (struct outcome){0});
    } else if (state.has_stepped || state.is_interrupted) {
        stop(state.has_stepped ? STOP_STEP : STOP_INTERRUPT, (struct outcome){0});
    }
    if (is_stepping()) {
        state.step_from = current->context.rip;
        current->context.rip = (uint64_t)inspect_step_trap;
    }
}

/* An instruction that the runtime emulates counts as a step too. */
static void leave_after_instruction(void)
{
    state.has_stepped = is_stepping();
    leave();
}

static void on_call(struct call *call)
{
    /* The call at which the model takes over re-enters this function; note it only once. */
    if (!state.is_in_call)
        evidence_note_call(call);
    state.is_in_call = true;
    state.inner.call(call);
    state.is_in_call = false;
    leave_after_instruction();
}

static void after_instruction(void)
{
    if (state.inner.after_instruction)
        state.inner.after_instruction();
    leave_after_instruction();
}

static void on_fault(void)
{
    bool asks = state.flags & RESUME_STOPS_AT_FAULTS;
    state.is_at_fault = true;
    if (asks)
        stop(STOP_FAULT, (struct outcome){0});
    if (!asks || state.flags & RESUME_DELIVERS)
        state.inner.fault();
    state.is_at_fault = false;
    leave();
}

static bool on_trap(ucontext_t *interrupted)
{
    greg_t *registers = interrupted->uc_mcontext.gregs;
    if (registers[REG_RIP] == (greg_t)inspect_step_trap + 1) {
        registers[REG_RIP] = state.step_from;
        registers[REG_EFL] |= TRAP_FLAG;
        return true;
    }
    if (!(state.flags & RESUME_STEPS) || !(registers[REG_EFL] & TRAP_FLAG))
        return false;
    /* A breakpoint of the schedule steps over its instruction, or switches to another thread. */
    if (breakpoint_is_at(registers[REG_RIP] - 1) && breakpoints_on_trap(interrupted)) {
        state.preempted = gate_is_runtime(registers[REG_RIP]) ? current : NULL;
        return true;
    }
    breakpoints_settle();
    registers[REG_EFL] &= ~TRAP_FLAG;
    if (!gate_is_runtime(registers[REG_RIP]))
        gate_divert(interrupted, leave_after_instruction);
    return true;
}

static void on_signal(siginfo_t *info, ucontext_t *interrupted)
{
    if (info->si_signo != INSPECT_SIGNAL) {
        state.inner.signal(info, interrupted);
        return;
    }
    state.is_interrupted = true;
    if (!(state.flags & RESUME_STEPS) && !gate_is_runtime(interrupted->uc_mcontext.gregs[REG_RIP]))
        gate_divert(interrupted, leave);
}

void inspect_watch(void)
{
    state.inner.call = gate_handlers.call;
    state.inner.after_instruction = gate_handlers.after_instruction;
    state.inner.fault = gate_handlers.fault;
    gate_handlers.call = on_call;
    gate_handlers.after_instruction = after_instruction;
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
    state.inner.signal = gate_handlers.signal;
    gate_handlers.signal = on_signal;
    gate_handlers.trap = on_trap;
    inspect_watch();
}

void inspect_end(struct outcome outcome)
{
    stop(STOP_END, outcome);
    if (outcome.kind != OUTCOME_TIMEOUT)
        real_exit();
    if (!state.is_in_call)
        leave();
}
