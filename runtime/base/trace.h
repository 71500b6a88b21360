/* A call as strace would print it: read(0, "a b", 256) = 3 */
#pragma once
#include "base/event.h"
#include "base/text.h"

/* Of a call that has not run: its name and arguments, with what the program supplies. */
void trace_request(struct text *text, const struct call *call);
/* Of a finished call, from the program's memory. before is from parts_prepare. */
void trace_finished(struct text *text, const struct call *call, const struct before *before);
/* Of a recorded call. */
void trace_event(struct text *text, const struct event *event);
/* Ends the line and writes it to stderr. */
void trace_print(struct text *text);
