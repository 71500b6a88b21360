/* Printing calls from their table rows. */
#include "base/trace.h"

#include "base/plan.h"
#include "base/sys.h"

#define DATA_SHOWN 32
#define PATH_SHOWN 200

/* For each argument, the first bytes of the part that is most useful to print. */
struct excerpts {
    const struct call *call;
    struct part parts[6];
    uint8_t bytes[6][PATH_SHOWN];
};

static size_t shown_size(const struct part *part)
{
    if (part_shape(part) == SHAPE_STRING)
        return MIN(part->size - 1, PATH_SHOWN);
    return MIN(part->size, DATA_SHOWN);
}

static void take_excerpt(void *context, const struct part *part, const void *kept)
{
    struct excerpts *excerpts = context;
    uint8_t *bytes = excerpts->bytes[part->argument];
    if (part_shape(part) > SHAPE_MESSAGE_DATA || part->index)
        return;
    if (kept)
        memcpy(bytes, kept, shown_size(part));
    if (kept || part_fetch(excerpts->call, part, 0, bytes, shown_size(part)))
        excerpts->parts[part->argument] = *part;
}

static void add_value(struct text *text, uint8_t type, uint64_t value)
{
    if (type == ARGUMENT_DIRFD && (int)value == AT_FDCWD)
        text_add(text, "AT_FDCWD");
    else if (type == ARGUMENT_INT || type == ARGUMENT_FD || type == ARGUMENT_DIRFD)
        text_add(text, "%d", (int)value);
    else if (type == ARGUMENT_FLAGS)
        text_add(text, (uint32_t)value ? "0x%x" : "%x", (uint32_t)value);
    else if (type == ARGUMENT_LONG || (type == ARGUMENT_ANY && value < PAGE))
        text_add(text, "%ld", (long)value);
    else if (value)
        text_add(text, "0x%lx", value);
    else
        text_add(text, "NULL");
}

static void add_arguments(struct text *text, const struct excerpts *excerpts)
{
    const struct call *call = excerpts->call;
    const struct call_row *row = call_row(call->number);
    if (row->name)
        text_add(text, "%s(", row->name);
    else
        text_add(text, "syscall_%ld(", call->number);
    for (unsigned i = 0; i < row->argument_count; i++) {
        const struct part *part = &excerpts->parts[i];
        bool names_request = i < 5 && row->arguments[i + 1].type == ARGUMENT_REQUEST;
        const struct request_row *request = names_request ? call_request(call) : NULL;
        text_add(text, "%s", i ? ", " : "");
        if (request) {
            text_add(text, "%s", request->name);
        } else if (part->size) {
            bool string = part_shape(part) == SHAPE_STRING;
            struct bytes shown = {excerpts->bytes[i], shown_size(part)};
            text_add_quoted(text, shown, plan->hex && !string);
            if (shown.size < part->size - string)
                text_add(text, "...");
        } else if (row->arguments[i].length == LENGTH_RESULT && !call->result) {
            text_add(text, "\"\"");
        } else {
            add_value(text, row->arguments[i].type, call->args[i]);
        }
    }
    text_add(text, ")");
}

static void add_result(struct text *text, const struct call *call)
{
    text_add(text, " = ");
    if (!is_error(call->result))
        add_value(text, call_row(call->number)->result_type ?: ARGUMENT_LONG, call->result);
    else if (-call->result < ERROR_LIMIT && plan->errors[-call->result])
        text_add(text, "-1 %s", plan->errors[-call->result]);
    else
        text_add(text, "-1 (errno %ld)", -call->result);
}

void trace_request(struct text *text, const struct call *call)
{
    struct call unfinished = *call;
    struct excerpts excerpts = {.call = &unfinished};
    struct before before;
    unfinished.result = -EINPROGRESS;
    parts_prepare(&unfinished, &before);
    parts_visit(&unfinished, &before, take_excerpt, &excerpts);
    add_arguments(text, &excerpts);
}

void trace_finished(struct text *text, const struct call *call, const struct before *before)
{
    struct excerpts excerpts = {.call = call};
    parts_visit(call, before, take_excerpt, &excerpts);
    add_arguments(text, &excerpts);
    add_result(text, call);
}

void trace_event(struct text *text, const struct event *event)
{
    struct call call = event_call(event);
    struct excerpts excerpts = {.call = &call};
    FOR_EACH_PART(part, event)
        take_excerpt(&excerpts, part, part_bytes(part).data);
    add_arguments(text, &excerpts);
    add_result(text, &call);
}

void trace_print(struct text *text)
{
    text_add(text, "\n");
    sys_write_all(2, text->data, text->size);
}
