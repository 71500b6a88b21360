/* When a whole process tree is replayed, forks and writes to stdout and stderr happen in the
 * recorded order: each process waits for its turn. Before turns_start, nothing waits. */
#pragma once
#include "base/event.h"

void turns_start(void);
/* These do nothing for an event whose order does not matter. */
void turn_await(const struct event *event);
void turn_pass(const struct event *event);
/* Ends all waiting, because a process has left the recording and will not take its turns. */
void turns_abandon(void);
