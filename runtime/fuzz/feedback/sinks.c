/* A table by the call's place and the length of its strings. Its size bounds the runs that are new.
 */
#include "fuzz/feedback/sinks.h"

#include "base/arena.h"
#include "base/guest.h"
#include "base/plan.h"
#include "model/detect/traversal.h"
#include "model/kernel.h"

#define SITES 1024
#define LENGTHS 64
#define LENGTH_STEP 4
#define LONGEST_TOLD_APART 128

static bool *is_kept;

void sinks_start(void)
{
    is_kept = arena_shared(SITES * LENGTHS + 1);
}

static size_t length_of(const char *string)
{
    return MAX(guest_strnlen(string, LONGEST_TOLD_APART), 0);
}

static size_t command_length(const uint64_t *args)
{
    size_t length = length_of((const char *)args[0]);
    const char *each;
    for (char **list = (char **)args[1];
         length < 2 * LONGEST_TOLD_APART && guest_copy(&each, list, sizeof each) && each; list++)
        length += length_of(each) + 1;
    return length;
}

static size_t paths_length(const struct call *call)
{
    const struct call_row *row = call_row(call->number);
    size_t length = 0;
    for (unsigned i = 0; i < row->argument_count; i++)
        if (row->arguments[i].type == ARGUMENT_PATH)
            length += length_of((const char *)call->args[i]);
    return length;
}

uint32_t sinks_key(const struct call *call)
{
    const struct process *process = current_process;
    bool is_exec = call->number == SYS_execve || call->number == SYS_execveat;
    if (is_exec ? !(plan->detectors & DETECTOR_INJECTION)
                : !(plan->detectors & DETECTOR_TRAVERSAL) || !traversal_is_sink(call))
        return 0;
    size_t length =
        is_exec ? command_length(call->args + (call->number == SYS_execveat)) : paths_length(call);
    /* The depth of the stack stands for the callers, and costs nothing to find. */
    uint64_t place = process->is_spawned ? process->spawn_site : current->context.rsp;
    return 1 + hash_step(place, call->number) % SITES * LENGTHS +
           MIN(length / LENGTH_STEP, LENGTHS - 1);
}

bool sinks_is_kept(uint32_t key)
{
    return is_kept[key];
}

uint32_t sinks_keep(uint32_t key)
{
    uint32_t first = key - (key - 1) % LENGTHS, others = 0;
    for (uint32_t i = first; i < first + LENGTHS; i++)
        others += is_kept[i];
    is_kept[key] = true;
    return others;
}
