/* Searching writes for the plan's markers. */
#include "model/detect/reports.h"

#include "base/bytes.h"
#include "base/written.h"
#include "model/kernel.h"
#include "model/proc/outcome.h"

/* This many letters of a report tell it from others. A Go program's stack does not. */
#define LETTERS_HASHED 400

static bool holds(struct bytes bytes, const char *text)
{
    size_t size = strlen(text);
    for (size_t at = 0; at + size <= bytes.size; at++)
        if (bytes.data[at] == (uint8_t)*text && !memcmp(bytes.data + at, text, size))
            return true;
    return false;
}

static bool is_echo(const char *text)
{
    for (uint32_t i = 0; i < model_patch.count; i++)
        if (holds((struct bytes){model_patch.changes[i].data, model_patch.changes[i].size}, text))
            return true;
    return false;
}

static void look_for_marker(struct bytes piece)
{
    for (const struct report_marker *each = plan->markers;
         each < plan->markers + plan->marker_count && !kernel.report.detector; each++) {
        if ((each->is_whole && piece.size != strlen(each->text)) || !holds(piece, each->text) ||
            is_echo(each->text))
            continue;
        kernel.report = outcome_here(OUTCOME_SIGNAL, SIGABRT);
        kernel.report.detector = DETECTOR_REPORT, kernel.report.row = each->row;
        if (kernel.hooks->notice)
            kernel.hooks->notice(STOP_REPORT);
    }
}

/* Numbers are left out, hexadecimal ones too, since they differ from one run to the next. */
static void visit(void *context, struct bytes piece)
{
    look_for_marker(piece);
    for (size_t i = 0; kernel.report.detector && i < piece.size; i++)
        if (is_letter(piece.data[i]) && !is_hex_digit(piece.data[i]) &&
            kernel.report_letters++ < LETTERS_HASHED)
            kernel.report.stack = hash_step(kernel.report.stack, piece.data[i]);
    (void)context;
}

void reports_on_call(const struct call *call)
{
    if ((int)call->args[0] == 2)
        written_visit(call, visit, NULL);
}
