/* Applying to the program the side effects that the kernel had on it during recording. */
#pragma once
#include "base/event.h"
#include "load/launch.h"

const struct launch *effects_start_program(const struct event *event, const char *other_loader);
/* Fills buffers, changes mappings and shows output. False if the program's memory is not as it
 * was. note is the event's first note, or NULL. */
bool effects_of_call(const struct call *call, const struct event *event, const struct event *note);
/* call is the one that the note is about, or NULL. */
void effects_of_note(const struct event *note, const struct event *call);
/* Call once all of the event's notes have been applied. */
void effects_finish(const struct event *event);
void effects_of_checkpoint(const struct event *event);
void effects_show(int console, struct bytes data);
/* Applies the stores to shared memory that the cursor has passed, the process's own included. */
void effects_of_stores(void);
/* While a debugger repeats what has been shown. */
extern bool effects_are_muted;
