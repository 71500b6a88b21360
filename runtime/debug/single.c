/* Replaying once and reporting how the program ended. */
#include "debug/single.h"

#include "base/plan.h"
#include "base/report.h"
#include "base/sys.h"
#include "base/trace.h"
#include "model/model.h"
#include "model/proc/real.h"
#include "replay/cursor.h"
#include "replay/effects.h"
#include "debug/calls.h"
#include "debug/decoded.h"
#include "debug/evidence.h"
#include "debug/inspect.h"
#include "model/decoded/encoding.h"
#include "debug/uses.h"
#include "replay/mismatch.h"
#include "replay/replay.h"
#include "replay/turns.h"
#include "replay/watchdog.h"

static void (*relaxed_call)(struct call *call);

static void on_end(struct outcome outcome)
{
    if (plan->inspects) {
        inspect_end(outcome);
        return;
    }
    struct report report = {.kind = REPORT_OUTCOME, .outcome = outcome};
    if (replay.target || !cursor.process)
        report_write(&report, sizeof report);
    real_exit();
}

/* The model answers, but the user has asked to be told when calls differ from the recording. */
static void compare_call(struct call *call)
{
    const struct event *event;
    while ((event = cursor_peek()) && event->kind != EVENT_CALL && event->kind != EVENT_START)
        cursor_advance();
    if (event && event->number == call->number && call_same_numbers(call, event->args, true)) {
        cursor_advance();
    } else {
        struct text came = {0}, text = {0};
        trace_request(&came, call);
        mismatch_explain(&text, event, came.data, "the patch");
        if (plan->emulation == EMULATION_FATAL)
            fail("%s", text.data);
        warn("%s", text.data);
        gate_handlers.call = relaxed_call;
    }
    relaxed_call(call);
}

static void report_lacking(const char *path)
{
    if (!plan->inspects && !plan->profiling)
        report_text(REPORT_LACKING, (struct bytes){(const uint8_t *)path, strlen(path)});
}

static void detach(void)
{
    watchdog_carry();
    real_carry(&evidence.of_run, sizeof evidence.of_run);
}

/* A run that lists what a fork server will see has to do as that does, and start no child. */
static void allow_tree(void)
{
    if (plan->lists_uses || plan->lists_plaintext || plan->profiling)
        return;
    model_hooks.detach = detach;
    model_hooks.forked = watchdog_start;
}

static void diverge(void)
{
    replay_diverge();
    calls_watch();
    if (plan->inspects)
        inspect_watch();
    watchdog_begin_run(plan->timeout_ms * MILLISECOND);
}

static void apply_patch(void)
{
    model_use_patch(plan->patch);
    allow_tree();
    diverge();
    if (plan->emulation != EMULATION_SILENT) {
        relaxed_call = gate_handlers.call;
        gate_handlers.call = compare_call;
    }
    gate_run(gate_serve_call);
}

static void enter_rebuilt_target(void)
{
    model_use_patch(plan->patch);
    allow_tree();
    if (plan->lists_uses)
        uses_start();
}

void replay_single(int plan_fd)
{
    if (plan->lists_plaintext)
        decoded_list_plaintext();
    model_hooks =
        (struct model_hooks){.end = on_end, .output = effects_show, .lacks = report_lacking};
    replay.on_end = on_end;
    replay.on_mismatch = diverge;
    replay.on_rebuilt = diverge;
    replay.on_rebuilt_target = enter_rebuilt_target;
    /* Nobody waits for the children of a replayed tree. */
    gate_release(SIGCHLD, plan->has_patch || plan->start ? SIG_DFL : SIG_IGN, 0);
    if (plan->start)
        allow_tree();
    if (plan->inspects)
        gate_catch(INSPECT_SIGNAL, SA_RESTART);
    replay_prepare(plan_fd);
    if (plan->encodes_queue)
        decoded_encode_queue();
    calls_watch();
    if (plan->inspects)
        inspect_start(plan_fd);
    if (plan->has_patch) {
        const struct world *patched = &plan->worlds[plan->patch.world];
        replay.target = plan->patch.is_tree ? &plan->worlds[patched->tree_world] : patched;
        replay.stop = replay.target->is_rebuilt ? NO_STOP : plan->patch.snapshot_point;
        if (plan->lists_uses && !replay.target->is_rebuilt)
            uses_start();
        replay.on_stop = apply_patch;
    } else if (plan->process_count > 1) {
        turns_start();
    }
    watchdog_start();
    replay_run();
}
