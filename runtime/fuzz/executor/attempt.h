/* Running one candidate, and giving its result to the feedback. */
#pragma once
#include "fuzz/mutators/candidate.h"
#include "fuzz/scheduler/job.h"

void attempt_start_job(void);
/* Whether the entry fails a comparison that may be a checksum. */
bool attempt_needs_force(const struct point *point, const struct entry *entry);
/* With may_exit, the run may end at an exit point or a fork. Returns how it ended. */
enum outcome_kind attempt(struct point *point, struct candidate *candidate, bool may_exit);
/* The same, for the next of the replacements. */
void attempt_replacement(struct point *point, struct replacements *replacements);
