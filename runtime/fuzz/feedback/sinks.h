/* Feedback for the detectors. A sink is a call that takes a path or a command. Coverage does not
 * show whether input gets to one, so a run is new if a sink gets a string of a new length. */
#pragma once
#include "base/call.h"

/* Before any fork. */
void sinks_start(void);
/* 0 unless the call is a sink of a detector that is on. */
uint32_t sinks_key(const struct call *call);
bool sinks_is_kept(uint32_t key);
/* Returns how many other lengths its call has had. */
uint32_t sinks_keep(uint32_t key);
