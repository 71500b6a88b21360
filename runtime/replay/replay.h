/* Faithful replay: each call of the program is checked against the log and answered from it. */
#pragma once
#include "base/event.h"
#include "intercept/gate.h"

#define NO_STOP UINT32_MAX

struct replay {
    /* The one process to replay, reached through its ancestors. NULL: the whole tree. */
    const struct world *target;
    /* on_stop runs when the target reaches the call of this event. It may set the next stop. */
    uint32_t stop;
    void (*on_stop)(void);
    /* The process has ended as it did when recorded. Does not return. */
    void (*on_end)(struct outcome outcome);
    /* Runs instead of failing when the program leaves the recording. It must diverge. */
    void (*on_mismatch)(void);
    /* Called as the target or an ancestor starts a rebuilt program. It has to diverge. */
    void (*on_rebuilt)(void);
    /* Called after that, once the process is the target. May be NULL. */
    void (*on_rebuilt_target)(void);
};

extern struct replay replay;

/* Takes over the process and sandboxes it. */
void replay_prepare(int plan_fd);
NORETURN void replay_run(void);
/* A real fork, which also re-enables syscall interception in the child. */
long replay_fork(bool dies_with_parent);
/* From now on the model answers. */
void replay_diverge(void);
/* The snapshot point just before the current call of a rebuilt program. */
uint32_t replay_position(void);
/* The one at the last call that has returned, whether or not the program is rebuilt. */
uint32_t replay_last_call(void);
