/* What the model's syscall handlers share. Private to model/. */
#pragma once
#include "model/hooks.h"

/* Results that never reach the program. */
#define BLOCKED (-600)      /* try again once something has changed */
#define UNANSWERABLE (-601) /* the run is inconclusive */
#define NO_RESULT (-602)    /* the registers are already set */

typedef long handler(const struct call *call);

/* Each file of the model lists the calls that it answers. */
struct answerer {
    long number;
    handler *answer;
    /* Updates the model after the call succeeded in the recording. NULL if there is no need. */
    handler *follow;
};

extern const struct answerer descriptor_calls[], io_calls[], path_calls[], status_calls[],
    socket_calls[], traffic_calls[], poll_calls[], epoll_calls[], clock_calls[], timer_calls[],
    signal_calls[], thread_calls[], process_calls[], mapping_calls[], control_calls[];

struct model {
    const struct world *world;
    uint64_t now;     /* on the clock of the events */
    uint32_t horizon; /* messages whose arrival is at most this are available */
    /* Counts changes that could end a wait. */
    uint32_t epoch;
    /* Calls in a row that found nothing to do and did not wait. */
    uint32_t stalls;
    uint64_t hung_up_at; /* when the model closed the peers of an idle program, or 0 */
    bool has_begun;      /* the model has started to answer calls */
    /* The recorded call that is being followed, or NULL. */
    const struct event *following;
    uint32_t following_node;
};

extern struct model model;

/* Runs a handler, and returns its result or the one given to model_fail. */
long model_attempt(handler *answer, const struct call *call);
/* Leaves the handler at once with this result. */
NORETURN void model_fail(long result);
/* These fail with EFAULT. */
void fetch(void *to, uint64_t from, size_t size);
void store(uint64_t to, const void *from, size_t size);
/* Allocates memory that snapshots restore. Fails with UNANSWERABLE when there is none left. */
void *model_allocate(size_t size);

#define FETCH(variable, address) fetch(&(variable), (uint64_t)(address), sizeof(variable))
#define STORE(address, variable) store((uint64_t)(address), &(variable), sizeof(variable))
