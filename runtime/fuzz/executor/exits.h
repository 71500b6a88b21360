/* Exit points: calls at which a run may end early, because what follows them has stopped depending
 * on the input. That is mostly a program's teardown, or a server's shutdown. */
#pragma once
#include "base/call.h"

/* Once for each job. */
void exits_start(void);
bool exits_exist(void);
/* Whether the call that the current thread makes is one. */
bool exits_include(const struct call *call);

/* They are learned by repeating the run of each new corpus entry. The trace must hold that run, and
 * not be merged yet. */
void exits_prepare_watching(void);
void exits_watch_call(const struct call *call);
/* The run has read an input or crashed, so none of its calls so far is an exit point. */
void exits_rule_out(void);
/* The run goes on in other processes. A new edge that it has yet to take rules its calls out. */
void exits_leave_counters(void);
void exits_finish_watching(void);
