/* A call is its site, and the data that it hands over. Other arguments and buffers are left out,
 * since those may hold bytes that the kernel ignores. */
#include "debug/calls.h"

#include "base/guest.h"
#include "base/report.h"
#include "base/written.h"
#include "intercept/gate.h"
#include "model/kernel.h"
#include "model/proc/real.h"

static struct {
    void (*inner)(struct call *call);
    uint64_t count;
} calls;

static void add_bytes(void *hash, struct bytes bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        *(uint64_t *)hash = hash_step(*(uint64_t *)hash, bytes.data[i] + 1);
}

static uint64_t hash_data(const struct call *call)
{
    const struct call_row *row = call_row(call->number);
    uint64_t hash = call->number == SYS_exit_group ? call->args[0] & 0xff : 0;
    written_visit(call, add_bytes, &hash);
    for (unsigned i = 0; i < row->argument_count; i++) {
        const char *path = (const char *)call->args[i];
        long length = row->arguments[i].type == ARGUMENT_PATH ? guest_strnlen(path, PATH_LIMIT) : 0;
        add_bytes(&hash, (struct bytes){(const uint8_t *)path, MAX(length, 0)});
    }
    return hash;
}

static void on_call(struct call *call)
{
    if (++calls.count == plan->filling->last_call)
        model_hooks.end((struct outcome){OUTCOME_SIGNAL, SIGABRT, .detector = DETECTOR_UNINIT});
    struct {
        struct report head;
        struct listed_call call;
    } report = {{.kind = REPORT_CALL, .size = sizeof report.call},
                {site_of_call(), hash_data(call)}};
    if (plan->filling->lists_calls)
        report_write(&report, sizeof report);
    calls.inner(call);
}

void calls_watch(void)
{
    if (!plan->filling)
        return;
    real_carry(&calls.count, sizeof calls.count);
    calls.inner = gate_handlers.call;
    gate_handlers.call = on_call;
}
