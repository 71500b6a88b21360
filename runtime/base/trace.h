/* A call as strace would print it: read(0, "a b", 256) = 3 */
#pragma once
#include "base/event.h"
#include "base/text.h"

/* Formats a call that has not run: its name, its arguments and the buffers that it supplies. */
void trace_request(struct text *text, const struct call *call);
/* Formats a finished call, from the program's memory. before is from parts_prepare. */
void trace_finished(struct text *text, const struct call *call, const struct before *before);
/* Formats a recorded call. */
void trace_event(struct text *text, const struct event *event);
/* Ends the line and writes it to stderr. */
void trace_print(struct text *text);
