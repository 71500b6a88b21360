/* Calling functions of the program once its run has ended. */
#include "model/proc/epilogue.h"

#include "base/guest.h"
#include "base/plan.h"
#include "intercept/gate.h"
#include "load/announcement.h"
#include "model/fs/profiles.h"
#include "model/sched/tasks.h"

#define PLAIN_FLAGS 0x202
#define RED_ZONE 128

const uint64_t *(*exit_written_pages)(uint64_t *count);

static struct {
    struct outcome outcome;
    void (*end)(enum outcome_kind, uint32_t);
    uint64_t stack;
    bool has_begun;
} epilogue PROGRAM_STATE;

static void go_on(void)
{
    epilogue.end(epilogue.outcome.kind, epilogue.outcome.code);
}

/* Runs on the program's stack, as the return address of its function. */
static void come_back(void)
{
    gate_run(go_on);
}

static struct task *living_task(void)
{
    return current_task->has_exited ? current_task->next : current_task;
}

/* Calls a function of the program, with all other threads dropped and signals blocked. */
static void call_program(uint64_t function, uint64_t stack, uint64_t first, uint64_t second)
{
    uint64_t rsp = ROUND_DOWN(stack, 16) - 8;
    if (!guest_copy((void *)rsp, &(uint64_t){(uint64_t)come_back}, 8))
        return;
    current = &living_task()->thread;
    task_load();
    tasks_drop_others();
    current_task->wait = (struct wait){0};
    current_task->has_result = current_task->is_preempted = false;
    current->signal_mask = ~TRAP_SIGNALS;
    current->context = (struct context){
        .rip = function, .rsp = rsp, .rdi = first, .rsi = second, .flags = PLAIN_FLAGS};
    gate_resume();
}

static void sweep(void)
{
    struct checker checker;
    if (!announced_checker() || !guest_copy(&checker, announced_checker(), sizeof checker))
        return;
    uint64_t count = 0;
    const uint64_t *pages = exit_written_pages ? exit_written_pages(&count) : NULL;
    call_program((uint64_t)checker.sweep, (uint64_t)checker.stack, (uint64_t)pages, count);
}

/* Calls each gcov dumper in turn, however the previous one ended. A run that crashed is skipped: it
 * stopped inside a basic block, from which gcov would derive wrong counts. */
static struct outcome write_profiles(struct outcome outcome)
{
    if (!epilogue.has_begun && outcome.kind == OUTCOME_SIGNAL)
        return outcome;
    if (!epilogue.has_begun) {
        epilogue.has_begun = true;
        epilogue.outcome = outcome;
        epilogue.stack = living_task()->thread.context.rsp - RED_ZONE;
    }
    for (uint64_t dumper; (dumper = profiles_next_dumper());)
        call_program(dumper, epilogue.stack, 0, 0);
    profiles_report();
    return epilogue.outcome;
}

struct outcome epilogue_run(struct outcome outcome, void (*end)(enum outcome_kind, uint32_t))
{
    epilogue.end = end;
    if (plan->profiling)
        return write_profiles(outcome);
    if (outcome.kind == OUTCOME_SIGNAL || outcome.kind == OUTCOME_INCONCLUSIVE)
        return outcome;
    if (!epilogue.has_begun) {
        epilogue.has_begun = true;
        epilogue.outcome = outcome;
        sweep();
    }
    return epilogue.outcome;
}
