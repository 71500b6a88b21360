/* Counting events, and recognising the goal. */
#include "debug/search.h"

#include <time.h>

#include "base/arena.h"
#include "base/sys.h"
#include "debug/evidence.h"
#include "debug/hashes.h"
#include "debug/traps.h"
#include "intercept/thread.h"
#include "model/proc/real.h"
#include "replay/effects.h"
#include "replay/watchdog.h"

#define LEAST_INTERVAL (12 * MICROSECOND)
#define MOST_INTERVAL (250 * MICROSECOND)

uint64_t search_ticks;
struct search *search;

static struct {
    bool is_running, has_breakpoints, has_timer;
    /* A trap is taken away for one instruction. */
    bool passes_breakpoint, passes_page, has_new_trap;
    int timer;
    uint64_t read; /* the watchpoint that this instruction reads */
    uint64_t contents[SEARCH_WATCHPOINTS];
} state;

void search_start(void)
{
    search = arena_shared(sizeof *search);
}

bool search_is_running(void)
{
    return state.is_running;
}

bool search_is_passing(void)
{
    return state.passes_breakpoint || state.passes_page;
}

void search_forget_timer(void)
{
    state.has_timer = false;
}

/* It repeats, since a signal that comes in the runtime may go unnoticed. */
static void set_timer(uint64_t nanoseconds)
{
    struct timespec first = {nanoseconds / SECOND, nanoseconds % SECOND};
    struct itimerspec times = {{0, MIN(MAX(nanoseconds, LEAST_INTERVAL), MOST_INTERVAL)}, first};
    if (state.has_timer)
        sys(timer_settime, state.timer, 0, &times, NULL);
}

static uint64_t content_of(uint32_t i)
{
    return hash_memory(0, search->watched[i], search->watched_sizes[i]);
}

static bool is_at_goal(void)
{
    return search->has_goal && current->context.rip == search->goal_address &&
           search_ticks == search->goal_ticks && hash_registers() == search->goal_registers &&
           hash_writable_memory() == search->goal_memory;
}

void search_begin_run(int interrupting_signal)
{
    struct sigevent event = {.sigev_signo = interrupting_signal};
    state.is_running = true;
    effects_are_muted = search->is_repeat;
    for (uint32_t i = 0; i < search->watched_count; i++)
        state.contents[i] = content_of(i);
    if (search->nanoseconds && !state.has_timer)
        state.has_timer = !sys(timer_create, CLOCK_MONOTONIC, &event, &state.timer);
    set_timer(search->nanoseconds);
}

static void clear_breakpoints(void)
{
    traps_clear_breakpoints();
    state.has_breakpoints = false;
}

void search_end_run(void)
{
    if (!state.is_running)
        return;
    set_timer(0);
    clear_breakpoints();
    traps_unprotect_pages();
    state.is_running = state.passes_breakpoint = state.passes_page = state.has_new_trap = false;
    state.read = 0, effects_are_muted = false;
}

void search_on_entry(void)
{
    traps_unprotect_pages();
}

/* True if it has to stop before that event. */
static bool count_event(void)
{
    watchdog_excuse_silence();
    if (++search->events == search->event_limit)
        search->end = SEARCH_AT_EVENT;
    return search->end;
}

static void count_hit(uint64_t watched)
{
    search->latest_hit = search->events, search->latest_watched = watched;
    if (++search->hits == search->hit_limit)
        search->end = SEARCH_AT_HIT;
}

static bool may_change_code(const struct call *call)
{
    return call->number == SYS_mmap || call->number == SYS_munmap || call->number == SYS_mprotect ||
           call->number == SYS_mremap || call->number == SYS_execve ||
           call->number == SYS_execveat || call->number == SYS_madvise;
}

bool search_on_tick(const struct call *call)
{
    if (!state.is_running)
        return false;
    if (search->has_goal && search_ticks >= search->goal_ticks) {
        bool is_goal = !search->goal_address && search_ticks == search->goal_ticks;
        search->end = is_goal ? SEARCH_AT_GOAL : SEARCH_PAST_GOAL;
        return true;
    }
    /* The goal's breakpoint is set only for its own tick. In a tree, the list may be another by the
     * time that this process runs again. */
    if (!call || may_change_code(call) || search_ticks + 1 == search->goal_ticks || real_self)
        clear_breakpoints();
    return search->watched_count && count_event();
}

static bool is_wanted(uint64_t address)
{
    for (uint32_t i = 0; i < search->breakpoint_count; i++)
        if (search->breakpoints[i] == address)
            return !search->only_thread || search->only_thread == current->id;
    return false;
}

static void note_read(uint64_t address)
{
    for (uint32_t i = 0; i < search->watched_count; i++)
        if (search->watches_reads >> i & 1 &&
            address - search->watched[i] < search->watched_sizes[i])
            state.read = search->watched[i];
}

bool search_takes_fault(void)
{
    const siginfo_t *info = &current->fault.info;
    if (info->si_code == SI_KERNEL && traps_has_breakpoint(current->context.rip)) {
        watchdog_excuse_silence();
        if (is_at_goal())
            search->end = SEARCH_AT_GOAL;
        else if (is_wanted(current->context.rip) && !count_event())
            count_hit(0);
        return state.passes_breakpoint = state.has_new_trap = true;
    }
    if (!state.is_running || !traps_caused_fault())
        return false;
    if (!count_event())
        note_read((uint64_t)info->si_addr);
    return state.passes_page = state.has_new_trap = true;
}

static void look_at_watched(void)
{
    uint64_t found = state.read;
    for (uint32_t i = 0; i < search->watched_count; i++) {
        uint64_t content = content_of(i);
        found = content != state.contents[i] ? search->watched[i] : found;
        state.contents[i] = content;
    }
    if (found)
        count_hit(found);
    state.read = 0;
}

bool search_is_over(bool has_stepped)
{
    bool has_new_trap = state.has_new_trap;
    state.has_new_trap = false;
    if (!state.is_running || has_new_trap || search->end)
        return state.is_running && search->end;
    state.passes_breakpoint = state.passes_page = false;
    if (evidence.program_count == search->program_count)
        look_at_watched();
    search->steps += has_stepped && search->step_limit;
    if (search->end)
        return true;
    if (search->step_limit && is_at_goal())
        search->end = SEARCH_AT_GOAL;
    else if (search->step_limit && search->steps >= search->step_limit)
        search->end = SEARCH_STEPPED;
    else if (search->until_thread && search->until_thread == current->id)
        search->end = SEARCH_IN_THREAD;
    return search->end;
}

bool search_prepare_resume(void)
{
    if (!state.is_running)
        return false;
    if (search->is_patient)
        watchdog_excuse_time();
    if (search->step_limit)
        return watchdog_excuse_silence(), true;
    if (evidence.program_count != search->program_count)
        return false;
    bool is_goals_tick = search->has_goal && search_ticks == search->goal_ticks;
    if (state.passes_breakpoint) {
        clear_breakpoints();
    } else if (!state.has_breakpoints) {
        traps_set_breakpoints(search, is_goals_tick ? search->goal_address : 0);
        state.has_breakpoints = true;
    }
    if (!state.passes_page)
        traps_protect_pages(search);
    return search_is_passing();
}
