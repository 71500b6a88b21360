/* Comparing the program's calls with the recorded ones, and explaining a mismatch. */
#pragma once
#include "base/event.h"
#include "base/text.h"

bool call_matches(const struct call *call, const struct event *event);
/* came describes what the program did instead of the expected event. event may be NULL. */
void mismatch_explain(struct text *text, const struct event *event, const char *came,
                      const char *cause);
void mismatch_set_program(const char *path);
