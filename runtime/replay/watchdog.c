/* Timeouts, and preemption of threads that spin. */
#include "replay/watchdog.h"

#include <sys/time.h>
#include <time.h>

#include "base/sys.h"
#include "base/plan.h"
#include "model/ipc/sharers.h"
#include "model/model.h"
#include "model/proc/real.h"
#include "model/sched/spin.h"
#include "replay/stall.h"

/* Ticks without a call after which a thread may be spinning on another thread or a timer. */
#define SPIN_TICKS 2
/* How long a run that has timed out goes on, to show whether it reads shared memory. */
#define PROBE_TICKS 2
/* Preemption by timer is not deterministic. So unless the program is known to spin, a thread is
 * left to compute for this long, or for half of the timeout. */
#define PATIENT_TICKS (250 * MILLISECOND / WATCHDOG_TICK)
/* These are on the real clock, and only for a program that has been seen to spin. */
#define QUICK_TICK (100 * MICROSECOND)

static volatile struct {
    uint64_t ticks, last_tick;
    uint32_t silent_ticks, patience;
    bool is_running;
} watchdog;

static volatile struct {
    uint32_t silent_ticks;
    bool is_ticking;
} quick;

void (*watchdog_sample)(uint64_t address, bool is_in_run);

void watchdog_start(void)
{
    struct itimerval period = {{0, WATCHDOG_TICK / MICROSECOND}, {0, WATCHDOG_TICK / MICROSECOND}};
    quick.is_ticking = false;
    sys(setitimer, ITIMER_PROF, &period, NULL);
}

void watchdog_carry(void)
{
    real_carry(&watchdog, sizeof watchdog);
}

void watchdog_begin_run(uint64_t nanoseconds)
{
    watchdog.last_tick =
        nanoseconds ? watchdog.ticks + nanoseconds / WATCHDOG_TICK + 1 : UINT64_MAX;
    watchdog.silent_ticks = 0;
    watchdog.patience = MIN(PATIENT_TICKS, (nanoseconds ?: UINT64_MAX) / WATCHDOG_TICK / 2);
    watchdog.is_running = true;
}

void watchdog_end_run(void)
{
    watchdog.is_running = false;
}

void watchdog_excuse_time(void)
{
    watchdog.last_tick = UINT64_MAX;
    stall_forget();
}

void watchdog_excuse_silence(void)
{
    watchdog.silent_ticks = 0;
}

uint64_t watchdog_ticks(void)
{
    return watchdog.ticks;
}

static void time_out(void)
{
    if (sharers_exist && sharers_probe())
        watchdog.last_tick = watchdog.ticks + PROBE_TICKS;
    else
        model_hooks.end((struct outcome){.kind = OUTCOME_TIMEOUT});
}

/* A program that has spun once will do so in many runs, and each would lose a whole tick. */
static void start_quick_ticks(void)
{
    struct itimerspec period = {{0, QUICK_TICK}, {0, QUICK_TICK}};
    int timer;
    quick.is_ticking = true;
    if (!sys(timer_create, CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = WATCHDOG_SIGNAL},
             &timer))
        sys(timer_settime, timer, 0, &period, NULL);
}

static void on_quick_tick(ucontext_t *interrupted)
{
    const greg_t *registers = interrupted->uc_mcontext.gregs;
    if (watchdog.is_running && !gate_is_runtime(registers[REG_RIP]) &&
        !(registers[REG_EFL] & TRAP_FLAG) && ++quick.silent_ticks > 1 &&
        is_power_of_two(quick.silent_ticks) && model_could_preempt())
        spin_start_probe(interrupted, model_may_hurry() ? SPIN_AT_LOOP_HEAD : SPIN_IF_REPEATING);
}

static void preempt(void)
{
    if (plan->mode == MODE_FUZZ && (spin_was_proved() || model_may_hurry()) && !quick.is_ticking)
        start_quick_ticks();
    watchdog.silent_ticks = quick.silent_ticks = 0;
    model_preempt();
}

/* The first tick after a call is no sign of spinning, and the steps of a probe can take half a tick
 * in a virtual machine. So a campaign probes ever fewer of those. */
static bool is_worth_a_probe(void)
{
    static uint64_t first_ticks;
    return is_power_of_two(watchdog.silent_ticks == 1 && plan->mode == MODE_FUZZ
                               ? ++first_ticks
                               : watchdog.silent_ticks);
}

void watchdog_on_signal(siginfo_t *info, ucontext_t *interrupted)
{
    if (info->si_signo != WATCHDOG_SIGNAL) {
        /* Any step but the probe's is the last: a program may not single-step itself. */
        if (spin_step(interrupted))
            gate_divert(interrupted, preempt);
        return;
    }
    if (info->si_code == SI_TIMER)
        return on_quick_tick(interrupted);
    watchdog.ticks++;
    if (watchdog_sample)
        watchdog_sample(interrupted->uc_mcontext.gregs[REG_RIP], watchdog.is_running);
    /* The runtime's own code is never preempted or timed out here. */
    if (gate_is_runtime(interrupted->uc_mcontext.gregs[REG_RIP]) ||
        interrupted->uc_mcontext.gregs[REG_EFL] & TRAP_FLAG)
        return;
    if (!watchdog.is_running) {
        if (plan->mode == MODE_REPLAY)
            stall_on_tick(interrupted, WATCHDOG_TICK);
    } else if (watchdog.ticks > watchdog.last_tick) {
        gate_divert(interrupted, time_out);
    } else if (++watchdog.silent_ticks >= SPIN_TICKS && model_could_preempt() &&
               (watchdog.silent_ticks >= watchdog.patience || model_is_known_to_spin())) {
        watchdog.patience = 0;
        spin_start_probe(interrupted, SPIN_AT_LOOP_HEAD);
    } else if (model_has_schedule() && model_could_preempt() && is_worth_a_probe()) {
        spin_start_probe(interrupted, SPIN_IF_REPEATING);
    }
}

void watchdog_on_call(void)
{
    watchdog.silent_ticks = quick.silent_ticks = 0;
    if (watchdog.is_running && watchdog.ticks > watchdog.last_tick)
        time_out();
}
