/* Reporting the first use of each message. */
#include "debug/uses.h"

#include "base/arena.h"
#include "base/plan.h"
#include "base/report.h"
#include "model/hooks.h"
#include "replay/replay.h"

static uint8_t *reported; /* for each message, the kinds of use so far */

static void report_use(uint32_t message, enum use_kind kind)
{
    if (reported[message] & kind)
        return;
    reported[message] |= kind;
    struct use use = {message, kind, replay_position()};
    struct report report = {.kind = REPORT_USE, .size = sizeof use};
    report_write(&report, sizeof report);
    report_write(&use, sizeof use);
}

static void on_look(uint32_t message)
{
    report_use(message, USE_LOOK);
}

static void on_input(uint32_t message)
{
    report_use(message, USE_READ);
}

void uses_start(void)
{
    reported = arena_private(plan->message_count);
    model_hooks.look = on_look;
    model_hooks.input = on_input;
}
