/* The reports behind tls:// sources, and behind exporting compressed ones. */
#include "debug/decoded.h"

#include "base/plan.h"
#include "base/report.h"
#include "base/sys.h"
#include "model/decoded/encoding.h"
#include "model/decoded/plaintext.h"
#include "model/kernel.h"
#include "replay/replay.h"

static void report_plaintext(uint32_t kind, const void *connection, struct bytes data,
                             bool has_filled_buffer)
{
    struct plaintext head = {(uint64_t)connection, kind, replay_last_call(), has_filled_buffer};
    struct report report = {.kind = REPORT_PLAINTEXT, .size = sizeof head + data.size};
    if (kernel.world != replay.target)
        return;
    report_write(&report, sizeof report);
    report_write(&head, sizeof head);
    report_write(data.data, data.size);
}

void decoded_list_plaintext(void)
{
    plaintext_listener = report_plaintext;
}

void decoded_encode_queue(void)
{
    for (uint32_t i = 0; i < plan->queue_count; i++) {
        model_use_patch(plan->queue[i]);
        report_patch((struct report){.kind = REPORT_QUEUE}, model_patch);
    }
    sys_exit(0);
}
