/* Comparing what the program does with what it did, and explaining a difference. */
#pragma once
#include "base/event.h"
#include "base/text.h"

bool call_matches(const struct call *call, const struct event *event);
/* came says what the program did instead of the event, which may be NULL. */
void mismatch_explain(struct text *text, const struct event *event, const char *came,
                      const char *cause);
void mismatch_set_program(const char *path);
