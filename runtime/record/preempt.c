/* Detecting a thread that blocks others by making no calls, and logging a checkpoint of it. */
#include "record/preempt.h"

#include <time.h>

#include "base/guest.h"
#include "base/sys.h"
#include "load/mappings.h"
#include "record/dirty.h"
#include "record/log.h"
#include "record/pages.h"
#include "record/signals.h"

#define TICK (10 * MILLISECOND)
/* A checkpoint's cost grows with the memory in use, so the wait before one does too. A thread that
 * delays other threads is more often working than spinning, so it is given longer. */
#define LEAST_PATIENCE (2 * TICK)
#define PATIENCE_FOR_SIGNAL (50 * MICROSECOND)
#define PATIENCE_FOR_THREAD (250 * MICROSECOND)
#define STEP_LIMIT 2000
#define LONGEST_INSTRUCTION 15

static struct {
    uint64_t waited, pages;
    uint64_t events_at_tick;
    uint64_t last_place;
    unsigned steps_left;
} preempt;

void preempt_start(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGSYS};
    struct itimerspec period = {{0, TICK}, {0, TICK}};
    event._sigev_un._tid = current->id;
    event.sigev_value.sival_ptr = &preempt;
    real_current->timer = -1;
    if (!sys(timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &real_current->timer))
        sys(timer_settime, real_current->timer, 0, &period, NULL);
}

void preempt_stop(void)
{
    sys(timer_delete, real_current->timer);
}

void preempt_log_checkpoint(void)
{
    dirty_at_checkpoint();
    struct vector_state vectors = {0};
    vectors_save(&vectors);
    struct bytes parts[] = {{(uint8_t *)&current->context, sizeof current->context},
                            {vectors.bytes, sizeof vectors}};
    log_event((struct event){.kind = EVENT_PREEMPTED, .args = {current->signal_mask}}, parts,
              COUNT(parts));
    pages_visit(PAGES_WRITTEN, page_log);
    struct real_thread *self = real_current;
    scheduler_unlock();
    scheduler_lock(self);
    log_event((struct event){.kind = EVENT_RESUMED}, NULL, 0);
}

static void checkpoint(void)
{
    preempt_log_checkpoint();
    while (real_current->has_caught)
        record_deliver_signal(NULL, 0);
}

/* Only the target of a branch is sure to be the start of an instruction in rewritten code too. */
static bool has_just_branched(uint64_t place)
{
    uint16_t code = 0;
    if (!mappings_at(place) || !mappings_at(preempt.last_place))
        return false;
    if (place != preempt.last_place)
        return place - preempt.last_place > LONGEST_INSTRUCTION;
    return guest_copy(&code, (void *)place, sizeof code) && code == 0xfeeb; /* jmp . */
}

static void on_step(ucontext_t *interrupted)
{
    greg_t *registers = interrupted->uc_mcontext.gregs;
    uint64_t place = registers[REG_RIP];
    bool arrived = has_just_branched(place);
    preempt.last_place = place;
    if (arrived || gate_is_runtime(place) || !--preempt.steps_left) {
        registers[REG_EFL] &= ~TRAP_FLAG;
        preempt.steps_left = 0;
    }
    if (arrived)
        gate_divert(interrupted, checkpoint);
}

static void count_page(uint64_t address)
{
    (void)address;
    preempt.pages++;
}

static void on_tick(ucontext_t *interrupted)
{
    greg_t *registers = interrupted->uc_mcontext.gregs;
    if (gate_is_runtime(registers[REG_RIP]))
        return;
    bool has_signal = real_current->has_caught;
    bool is_stuck =
        preempt.events_at_tick == event_log.turns && (has_signal || scheduler_lock_is_wanted());
    preempt.events_at_tick = event_log.turns;
    preempt.waited = is_stuck ? preempt.waited + TICK : 0;
    if (preempt.waited == LEAST_PATIENCE) {
        preempt.pages = 0;
        pages_visit(PAGES_WRITTEN, count_page);
    }
    uint64_t per_page = has_signal ? PATIENCE_FOR_SIGNAL : PATIENCE_FOR_THREAD;
    if (preempt.waited < LEAST_PATIENCE + preempt.pages * per_page)
        return;
    preempt.steps_left = STEP_LIMIT;
    preempt.last_place = registers[REG_RIP];
    registers[REG_EFL] |= TRAP_FLAG;
}

bool preempt_take_signal(const siginfo_t *info, ucontext_t *interrupted)
{
    if (info->si_signo == SIGTRAP && info->si_code == TRAP_TRACE && preempt.steps_left)
        on_step(interrupted);
    else if (info->si_signo == SIGSYS && info->si_code == SI_TIMER && info->si_ptr == &preempt)
        on_tick(interrupted);
    else
        return false;
    return true;
}
