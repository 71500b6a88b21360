/* A position in the log, which iterates over the events of one process. */
#pragma once
#include "base/event.h"

struct cursor {
    const struct event *next;
    const struct event *stores; /* the first EVENT_STORES that it has passed and not applied */
    uint64_t start;             /* the offset of the recording that it is in */
    uint32_t process;
    uint32_t index; /* of the next event, among those of the process */
    uint64_t time;  /* of the event before it */
};

extern struct cursor cursor;

void cursor_start(void);
void cursor_enter_recording(uint64_t start);
/* The process's next event, or NULL if it has no more. */
const struct event *cursor_peek(void);
void cursor_advance(void);
void cursor_enter_child(uint32_t process);
const struct event *log_end(void);

static inline bool event_is_note(const struct event *event)
{
    return event->kind >= EVENT_SURVEY;
}
