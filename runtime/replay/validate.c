/* What the recorder guarantees of each kind of event. */
#include "replay/validate.h"

#include "base/event.h"
#include "base/sys.h"
#include "base/text.h"
#include "intercept/thread.h"

#define RESIDENT_LIMIT (32 * 1024 * 1024UL)

static bool is_string(struct bytes bytes)
{
    return bytes.size && !bytes.data[bytes.size - 1];
}

static bool part_is_sound(const struct part *part, const struct event *event)
{
    size_t room = (const uint8_t *)event_next(event) - (const uint8_t *)(part + 1);
    enum shape shape = part_shape(part);
    if (part->size > room || part->argument >= COUNT(event->args) || shape > SHAPE_MESSAGE_TOTALS)
        return false;
    if (shape == SHAPE_MESSAGE_TOTALS)
        return part->size == sizeof(struct message_totals);
    if (shape == SHAPE_IOVEC)
        return part->argument + 1U < COUNT(event->args);
    return shape != SHAPE_STRING || part->size;
}

static bool start_is_sound(const struct event *event)
{
    for (unsigned i = START_PROGRAM; i < START_FACTS; i++)
        if (!is_string(event_part(event, i)) && (i <= START_NAME || event_part(event, i).size))
            return false;
    struct bytes bytes = event_part(event, START_FACTS);
    const struct start_facts *facts = (const void *)bytes.data;
    return event_part(event, START_PROGRAM).size > 1 && bytes.size == sizeof *facts &&
           !facts->auxiliary[COUNT(facts->auxiliary) - 2];
}

static bool stores_are_sound(const struct event *event)
{
    FOR_EACH_PART(part, event) {
        const struct stored *stored = (const void *)(part + 1);
        if (part->size < sizeof *stored || !stored->segment ||
            part->size - sizeof *stored > PAGE - stored->offset % PAGE)
            return false;
    }
    return event->process == NO_PROCESS;
}

static bool has_what_its_kind_needs(const struct event *event, size_t offset)
{
    struct bytes first = event_part(event, 0);
    switch (event->kind) {
    case EVENT_START:
        return start_is_sound(event);
    case EVENT_INSTRUCTION:
        return event->number <= INSTRUCTION_CPUID;
    case EVENT_SIGNAL:
        return event->number - 1U < 64 && first.size == sizeof(siginfo_t) &&
               ((const siginfo_t *)first.data)->si_signo == event->number;
    case EVENT_END:
        return event->number <= 64;
    case EVENT_PREEMPTED:
        return first.size == sizeof(struct context) &&
               event_part(event, 1).size == sizeof(struct vector_state);
    case EVENT_CONTENT:
        return event->result > 0 && event->result <= INT32_MAX &&
               (!first.size || first.size == (size_t)event->result);
    case EVENT_BINARY:
        return is_string(first);
    case EVENT_MEMORY:
        return first.size ? first.size == event->args[1]
                          : event->args[2] <= offset && event->args[1] <= offset - event->args[2];
    case EVENT_STORES:
        return stores_are_sound(event);
    default:
        return event->kind <= EVENT_RESUMED ||
               (event->kind >= EVENT_SURVEY && event->kind <= EVENT_SEGMENT);
    }
}

const char *event_flaw(struct bytes log, size_t offset)
{
    const struct event *event = (const void *)log.data + offset;
    if (log.size - offset < sizeof *event || event->size > log.size - offset)
        return "runs past the end";
    if (!offset && (!event->size || event->kind != EVENT_START || event->process))
        return "is not the start of a program";
    if (!event->size)
        return NULL;
    if (event->size < sizeof *event || event->size % 8)
        return "has an impossible size";
    if (event->kind == EVENT_UNFINISHED)
        return NULL;
    FOR_EACH_PART(part, event)
        if (!part_is_sound(part, event))
            return "has a broken part";
    return has_what_its_kind_needs(event, offset) ? NULL : "is of no known form";
}

void validate_log(size_t size)
{
    long address = sys(mmap, NULL, size, PROT_READ, MAP_PRIVATE, 0, 0);
    struct bytes log = {(const uint8_t *)address, size};
    if (is_error(address))
        sys_exit(STATUS_FAILURE);
    for (size_t offset = 0, step = 1, dropped = 0; offset < size && step; offset += step) {
        const char *flaw = event_flaw(log, offset);
        if (flaw) {
            struct text line = {0};
            text_add(&line, "the event at byte %lu of its log %s", offset, flaw);
            sys_write_all(1, line.data, line.size);
            break;
        }
        step = ((const struct event *)(log.data + offset))->size;
        for (; offset - dropped > RESIDENT_LIMIT; dropped += RESIDENT_LIMIT)
            sys(madvise, log.data + dropped, RESIDENT_LIMIT, MADV_DONTNEED);
    }
    sys_exit(0);
}
