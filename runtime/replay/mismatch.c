/* What counts as the same call, and the message when it is not. */
#include "replay/mismatch.h"

#include "base/trace.h"
#include "replay/cursor.h"

static struct {
    const char *program;
    /* The first event whose bytes differed in a way that is not fatal. */
    const struct event *first_oddity;
    uint32_t oddity_index;
} mismatch;

void mismatch_set_program(const char *path)
{
    mismatch.program = path;
}

static bool same_bytes(const struct call *call, const struct part *part)
{
    uint8_t now[PAGE];
    for (size_t done = 0; done < part->size; done += sizeof now) {
        size_t size = MIN(sizeof now, part->size - done);
        if (!part_fetch(call, part, done, now, size) ||
            memcmp(now, part_bytes(part).data + done, size))
            return false;
    }
    return true;
}

bool call_matches(const struct call *call, const struct event *event)
{
    if (event->kind != EVENT_CALL || event->number != (uint16_t)call->number ||
        !call_same_numbers(call, event->args, true))
        return false;
    bool to_console = event->flags & (EVENT_TO_STDOUT | EVENT_TO_STDERR);
    FOR_EACH_PART(part, event) {
        /* Structures carry padding that the program never set, and that need not repeat. */
        bool must_match = part_shape(part) == SHAPE_STRING || to_console;
        if (part_direction(part) != DIRECTION_OUT || (!must_match && mismatch.first_oddity) ||
            same_bytes(call, part))
            continue;
        if (must_match)
            return false;
        mismatch.first_oddity = event;
        mismatch.oddity_index = cursor.index;
    }
    return true;
}

static void describe(struct text *text, const struct event *event)
{
    if (!event)
        text_add(text, "nothing more");
    else if (event->kind == EVENT_CALL)
        trace_event(text, event);
    else if (event->kind == EVENT_START)
        text_add(text, "execve");
    else if (event->kind == EVENT_INSTRUCTION)
        text_add(text, event->number == INSTRUCTION_CPUID ? "cpuid" : "rdtsc");
    else if (event->number)
        text_add(text, "signal %d", event->number);
    else
        text_add(text, "the end of the process");
}

void mismatch_explain(struct text *text, const struct event *event, const char *came,
                      const char *cause)
{
    text_add(text, "process %u (%s) left the recording at event %u\n  recorded: ", cursor.process,
             mismatch.program, cursor.index);
    describe(text, event);
    text_add(text, "\n  came:     %s\n", came);
    if (mismatch.first_oddity) {
        text_add(text, "  it first wrote other bytes at event %u: ", mismatch.oddity_index);
        describe(text, mismatch.first_oddity);
        text_add(text, "\n");
    }
    text_add(text, "  likely cause: %s", cause);
}
