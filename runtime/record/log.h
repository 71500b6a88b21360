/* Appending to the event log, which all processes of a recording share. It is a mapped file, so
 * what has been logged outlives a process that is killed. */
#pragma once
#include "base/event.h"

struct log {
    int fd;
    uint32_t process;
    uint64_t events;
    uint64_t turns; /* counts the events at which another thread could have run */
};

extern struct log event_log;

void log_open(int fd, uint32_t process);
uint32_t log_new_process(void);

static inline size_t log_part_size(size_t size)
{
    return sizeof(struct part) + ROUND_UP(size, 8);
}

/* Reserves an event with room for its parts. It is valid until the next reservation. */
struct event *log_begin(size_t parts_size);
/* Returns where the part's bytes go. */
void *log_add(struct part part);
void log_finish(struct event *event, enum event_kind kind);
/* Where some bytes of the latest event lie in the log. */
uint64_t log_offset(const void *inside);

/* A whole event at once. Part i is given argument i. Returns the event. */
const struct event *log_event(struct event event, const struct bytes *parts, size_t count);
struct event *log_call(enum event_kind kind, uint8_t flags, const struct call *call,
                       const struct before *before);
/* Notes a change to the program's memory that no part describes. */
void log_memory(const void *address, size_t size);
