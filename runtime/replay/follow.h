/* The model, while the program follows its recording. Each call goes to its handler, with what the
 * log shows of the outside, and the handler's answer is compared with the logged one. */
#pragma once
#include "base/event.h"

/* How often the two have differed. */
extern uint32_t follow_disagreements;

/* Before the log's answer is given to the program. */
void follow_call(const struct call *call, const struct event *event, uint32_t index);
/* After that. */
void follow_finish(const struct event *event);
/* Any event that is not a call. */
void follow_event(const struct event *event, uint32_t index);
