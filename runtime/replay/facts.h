/* What a recorded call shows of the outside, which the model cannot work out for itself: the time,
 * the ids that the kernel picked, and what other processes and threads did meanwhile. */
#pragma once
#include "replay/comparison.h"

/* Gives the model the facts that the call's handler needs. */
enum comparison facts_before(const struct call *call, const struct event *event);
/* Once the log's answer has been given to the program. */
void facts_after(const struct call *call, const struct event *event);

void facts_limit_transfer(const struct call *call, const struct event *event);
bool facts_gives_descriptor(const struct call *call);
/* Whether it is a call that can end another thread's wait on a file. */
bool facts_can_wake(const struct call *call, const struct call *waiting);
/* Whether the call read more than the model has for it yet. */
bool facts_lack_input(const struct call *call, const struct event *event);
