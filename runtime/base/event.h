/* Reading an event of the log. replay/validate.c has checked its structure. */
#pragma once
#include "base/parts.h"

static inline const struct part *part_next(const struct part *part)
{
    return (const void *)(part + 1) + ROUND_UP(part->size, 8);
}

static inline const struct event *event_next(const struct event *event)
{
    return (const void *)event + event->size;
}

#define FOR_EACH_PART(part, event)                                                                 \
    for (const struct part *part = (const void *)((event) + 1);                                    \
         (const void *)part < (const void *)event_next(event); part = part_next(part))

static inline struct bytes part_bytes(const struct part *part)
{
    return (struct bytes){(const uint8_t *)(part + 1), part->size};
}

/* The first part of an argument; empty if there is none. */
static inline struct bytes event_part(const struct event *event, unsigned argument)
{
    FOR_EACH_PART(part, event)
        if (part->argument == argument)
            return part_bytes(part);
    return (struct bytes){(const uint8_t *)"", 0};
}

static inline struct call event_call(const struct event *event)
{
    struct call call = {.number = event->number, .result = event->result};
    memcpy(call.args, event->args, sizeof call.args);
    return call;
}
