/* What shows that another process has run, or would have. */
#include "model/ipc/sharers.h"

#include "load/memory.h"
#include "model/fs/descriptors.h"
#include "model/ipc/attach.h"
#include "model/ipc/script.h"
#include "model/ipc/semaphores.h"
#include "model/net/socket_file.h"
#include "model/proc/tree.h"
#include "model/sched/tasks.h"
#include "model/sched/wait.h"

/* Linux may keep a process from running for this long. */
#define LONGEST_STANDSTILL (50 * MILLISECOND)
/* What a sched_yield counts as. */
#define YIELD_TIME MILLISECOND
/* A program that reads the clock this often in a row is waiting. */
#define POLLING_READINGS 64

bool sharers_exist;

/* In the state arena, which all processes of a run share. */
static struct sharers {
    uint64_t waited;
    uint32_t signals_seen;
    bool is_stale; /* the shared memory is not what it would be natively */
    uint32_t stale_call;
} *sharers;

void sharers_diverge(const struct event *next)
{
    semaphores_start();
    attach_start();
    sharers_exist = script_start(next);
    if (sharers_exist)
        sharers = NEW(struct sharers, .signals_seen = kernel.signals_arrived);
}

static void become_stale(long number)
{
    if (!sharers->is_stale && script_has_others())
        sharers->is_stale = true, sharers->stale_call = number;
}

static bool advance(uint64_t time, enum script_step *step)
{
    if ((*step = script_advance(time)) != SCRIPT_ADVANCED)
        return false;
    /* The log does not say whom the others woke, but a wake-up may be spurious. */
    FOR_EACH_TASK(task) {
        const struct mapping *mapping = task->wait.futex ? mappings_at(task->wait.futex) : NULL;
        task->wait.was_woken |= mapping && mapping->kind == MAPPING_SHARED;
    }
    wait_wake_all();
    return true;
}

/* The others have had this much more time in which to react to the run. */
static void wait_for(uint64_t duration, long number)
{
    if ((sharers->waited += MIN(duration, LONGEST_STANDSTILL)) >= LONGEST_STANDSTILL)
        become_stale(number);
}

bool sharers_take_turn(uint64_t time, bool is_asleep)
{
    enum script_step step = SCRIPT_LEFT;
    bool times_out = is_asleep && time != FOREVER;
    uint64_t due = script_next_change();
    if ((times_out || (due != FOREVER && due <= time)) && advance(time, &step)) {
        kernel.now = MAX(kernel.now, MIN(due, time));
        return true;
    }
    if (times_out && step == SCRIPT_LEFT)
        wait_for(time - MIN(time, kernel.now), thread_call().number);
    return false;
}

static bool is_inherited_by_tree(const struct node *node)
{
    const struct world *first = kernel.world;
    while (first->generations > 1)
        first--;
    for (uint32_t i = 0; i < first->inherited_count; i++)
        if (!strcmp(plan->nodes[first->inherited[i].node].path ?: "", node->path ?: ""))
            return true;
    return false;
}

/* Whether its other end is one of the recorded processes. */
static bool leads_to_tree(const struct file *file)
{
    if (!file || !file->stream || !file->node)
        return false;
    const struct node *node = file->node;
    bool is_pair = node->kind == NODE_SOCKET && node->domain == AF_UNIX &&
                   MAX(node->local.size, node->remote.size) <= sizeof(sa_family_t);
    return (is_pair || inode_is(file->inode, S_IFIFO)) && !is_inherited_by_tree(node);
}

static bool is_in_tree(uint32_t pid)
{
    for (uint32_t i = 0; i < plan->world_count; i++)
        if (plan->worlds[i].pid == pid)
            return pid != kernel.world->pid && !tree_replaces(pid);
    return false;
}

static bool had_signal_from_tree(void)
{
    const struct node *arrivals = &plan->nodes[kernel.world->signal_node];
    bool found = false;
    while (current_process == &kernel.first && sharers->signals_seen < kernel.signals_arrived) {
        const struct message *message =
            &plan->messages[arrivals->first_message + sharers->signals_seen++];
        const siginfo_t *info = (const void *)message->data;
        found |= (info->si_code <= 0 || info->si_signo == SIGCHLD) && is_in_tree(info->si_pid);
    }
    return found;
}

static bool has_heard_from_tree(const struct call *call)
{
    const struct argument *arguments = call_row(call->number)->arguments;
    bool reads = arguments[0].type == ARGUMENT_FD && arguments[1].direction == DIRECTION_IN;
    bool waits = call->number == SYS_waitid ? !kernel.tree_began
                                            : call->number == SYS_wait4 && is_in_tree(call->result);
    return had_signal_from_tree() ||
           (call->result >= 0 &&
            (waits || (reads && leads_to_tree(descriptor_find(call->args[0])))));
}

void sharers_after_call(const struct call *call)
{
    enum script_step step;
    script_note_call(call);
    bool polls = call->number == SYS_sched_yield || kernel.clocks.streak > POLLING_READINGS;
    if (polls && !advance(FOREVER, &step) && step == SCRIPT_LEFT)
        wait_for(YIELD_TIME, call->number);
    if (!has_heard_from_tree(call))
        return;
    while (script_next_change() <= kernel.now && advance(kernel.now, &step))
        continue;
    if (script_next_change() <= kernel.now)
        become_stale(call->number);
}

static bool is_probing PROGRAM_STATE;

bool sharers_probe(void)
{
    if (is_probing || !script_has_others())
        return sharers->is_stale = false;
    sharers_excuse();
    FOR_EACH_MAPPING(piece, 0, RUNTIME_START)
        if (piece.segment && (piece.has_sharers || !piece.is_read_only))
            memory_backend->protect(piece.start, piece.end - piece.start, PROT_NONE);
    become_stale(SYS_sched_yield);
    return is_probing = true;
}

void sharers_on_fault(void)
{
    if (is_probing)
        sharers_excuse();
}

void sharers_excuse(void)
{
    if (sharers->is_stale)
        model_hooks.end(
            (struct outcome){.kind = OUTCOME_INCONCLUSIVE, .code = sharers->stale_call});
}
