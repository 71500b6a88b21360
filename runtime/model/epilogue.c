/* Calling functions of the program once its run has ended. */
#include "model/epilogue.h"

#include "base/guest.h"
#include "intercept/gate.h"
#include "load/announcement.h"
#include "model/answer.h"
#include "model/tasks.h"

#define PLAIN_FLAGS 0x202

const uint64_t *(*epilogue_written_pages)(uint64_t *count);

static struct {
    struct outcome outcome;
    bool has_begun;
} epilogue PROGRAM_STATE;

static void go_on(void)
{
    model_end(epilogue.outcome.kind, epilogue.outcome.code);
}

/* Runs on the program's stack, as the return address of its function. */
static void come_back(void)
{
    gate_run(go_on);
}

/* The function has the process to itself: no other thread runs, and no signal comes. */
static void call_program(uint64_t function, uint64_t stack, uint64_t first, uint64_t second)
{
    uint64_t rsp = ROUND_DOWN(stack, 16) - 8;
    if (!guest_copy((void *)rsp, &(uint64_t){(uint64_t)come_back}, 8))
        return;
    if (current_task->has_exited)
        current = &current_task->next->thread;
    task_load();
    tasks_drop_others();
    current_task->wait = (struct wait){0};
    current_task->is_new = current_task->is_preempted = false;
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
    const uint64_t *pages = epilogue_written_pages ? epilogue_written_pages(&count) : NULL;
    call_program((uint64_t)checker.sweep, (uint64_t)checker.stack, (uint64_t)pages, count);
}

struct outcome epilogue_run(struct outcome outcome)
{
    if (outcome.kind == OUTCOME_SIGNAL || outcome.kind == OUTCOME_INCONCLUSIVE)
        return outcome;
    if (!epilogue.has_begun) {
        epilogue.has_begun = true;
        epilogue.outcome = outcome;
        sweep();
    }
    return epilogue.outcome;
}
