/* When a whole tree is replayed, its processes take turns to write and to fork, in the recorded
 * order. Until turns_start, nobody waits. */
#pragma once
#include "base/event.h"

void turns_start(void);
/* These do nothing for an event that needs no turn. */
void turn_await(const struct event *event);
void turn_pass(const struct event *event);
/* A process has left the recording and will not take its turns. */
void turns_abandon(void);
