/* Comparing the processor time since the last event with what the recording took. */
#include "replay/stall.h"

#include "base/report.h"
#include "load/mappings.h"
#include "replay/cursor.h"
#include "replay/mismatch.h"

/* Counters, checks and a slower machine all make a replay take longer than its recording. */
#define SLOWDOWN_ALLOWED 4
#define GRACE (2000 * MILLISECOND)

static struct {
    const struct event *awaited;
    uint64_t spent;
} stall;

static bool has_shared_memory(void)
{
    FOR_EACH_MAPPING(piece, 0, RUNTIME_START)
        if (piece.kind == MAPPING_SHARED)
            return true;
    return false;
}

static void give_up(void)
{
    struct text came = {0}, text = {0};
    text_add(&came, "no call in %lu ms of processor time", stall.spent / MILLISECOND);
    mismatch_explain(&text, stall.awaited, came.data,
                     "it waits on memory shared with another process, which was not recorded");
    fail("%s", text.data);
}

void stall_on_tick(ucontext_t *interrupted, uint64_t nanoseconds)
{
    const struct event *awaited = cursor_peek();
    stall.spent = awaited == stall.awaited ? stall.spent + nanoseconds : 0;
    stall.awaited = awaited;
    uint64_t recorded = awaited ? awaited->time - MIN(awaited->time, cursor.time) : 0;
    if (stall.spent > GRACE + SLOWDOWN_ALLOWED * recorded && has_shared_memory())
        gate_divert(interrupted, give_up);
}

void stall_forget(void)
{
    stall.spent = 0;
}
