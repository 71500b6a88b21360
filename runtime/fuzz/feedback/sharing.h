/* One slow run that shows where threads and signal handlers use the same memory. Those are the
 * places at which a switch of threads can make a difference. */
#pragma once
#include "fuzz/corpus/queue.h"

#define SHARED_HIT_LIMIT 4

enum change_point_kind {
    CHANGE_POINT_SHARED,            /* in the program's code, or an atomic instruction */
    CHANGE_POINT_SHARED_IN_LIBRARY, /* in the C library */
    CHANGE_POINT_CALL,              /* a syscall */
    CHANGE_POINT_PRIVATE,           /* nothing else was seen to use its memory */
    CHANGE_POINT_PRIVATE_IN_LIBRARY,
    CHANGE_POINT_KINDS,
};

/* An instruction or a syscall that one thread has reached. */
struct change_point {
    const struct binary *binary; /* NULL for a syscall */
    uint32_t address;            /* as linked, or the syscall's number */
    uint32_t thread, other_thread;
    uint16_t hits, shared_hit_count;
    uint16_t shared_hits[SHARED_HIT_LIMIT]; /* a sample of those whose memory another has used */
    bool can_split, is_shared_with_handler;
    bool has_more_hits; /* than were counted */
};

struct change_points {
    uint64_t duration; /* on the model's clock */
    uint32_t thread_count;
    uint32_t starts[CHANGE_POINT_KINDS + 1];
    struct change_point list[]; /* by kind, and then mostly in the order of their first hits */
};

void sharing_start(void);
/* Follows each instruction for more hits in each thread than the entry's previous such run did. */
void sharing_find(struct entry *entry, uint64_t timeout);
/* The entry's own, or else the latest of its world, or NULL. */
const struct change_points *sharing_change_points(const struct entry *entry);
