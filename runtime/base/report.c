/* Warnings, failures and the report pipe. */
#include "base/report.h"

#include "base/plan.h"
#include "base/sys.h"
#include "base/text.h"

/* The kernel keeps a write of this much to a pipe in one piece. */
#define ATOMIC_WRITE 4096

static uint32_t piece_sender;

void report_in_pieces(uint32_t sender)
{
    piece_sender = sender;
}

static void write_or_exit(const void *data, size_t size)
{
    if (sys_write_all(plan->report_fd, data, size) < 0)
        sys_exit(STATUS_FAILURE);
}

void report_write(const void *data, size_t size)
{
    struct {
        struct report head;
        uint8_t bytes[ATOMIC_WRITE - sizeof(struct report)];
    } piece;
    if (!piece_sender)
        write_or_exit(data, size);
    for (size_t done = 0; done < size && piece_sender; done += piece.head.size) {
        piece.head = (struct report){.kind = REPORT_PIECE,
                                     .size = MIN(size - done, sizeof piece.bytes),
                                     .world = piece_sender};
        memcpy(piece.bytes, data + done, piece.head.size);
        write_or_exit(&piece, sizeof piece.head + piece.head.size);
    }
}

void report_patch(struct report report, struct patch patch)
{
    report.world = patch.world, report.snapshot_point = patch.snapshot_point;
    for (uint32_t i = 0; i < patch.count; i++)
        report.size += sizeof patch.changes[i] + patch.changes[i].size;
    report_write(&report, sizeof report);
    for (uint32_t i = 0; i < patch.count; i++) {
        report_write(&patch.changes[i], sizeof patch.changes[i]);
        report_write(patch.changes[i].data, patch.changes[i].size);
    }
}

void report_text(enum report_kind kind, struct bytes text)
{
    /* In one write if it fits, since the processes of a replayed tree report at the same time. */
    struct {
        struct report head;
        uint8_t bytes[ATOMIC_WRITE - sizeof(struct report)];
    } whole;
    size_t size = MIN(text.size, sizeof whole.bytes);
    whole.head = (struct report){.kind = kind, .size = text.size};
    memcpy(whole.bytes, text.data, size);
    report_write(&whole, sizeof whole.head + size);
    report_write(text.data + size, text.size - size);
}

static void (*deliver_text)(enum report_kind, struct bytes) = report_text;

void report_redirect(void (*deliver)(enum report_kind, struct bytes))
{
    deliver_text = deliver;
}

static void say(enum report_kind kind, const char *format, va_list values)
{
    struct text text = {0};
    text_add_list(&text, format, values);
    deliver_text(kind, (struct bytes){(const uint8_t *)text.data, text.size});
}

void warn(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    say(REPORT_WARNING, format, values);
    va_end(values);
}

void fail(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    say(REPORT_FAILURE, format, values);
    va_end(values);
    sys_exit(STATUS_FAILURE);
}

long require(long result, const char *purpose)
{
    /* Python replaces "[errno N]" with the text of strerror. */
    if (is_error(result))
        fail("cannot %s: [errno %ld]", purpose, -result);
    return result;
}
