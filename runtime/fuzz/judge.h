/* What comes of a run: a finding, an entry of the queue, or nothing. */
#pragma once
#include "fuzz/candidate.h"
#include "fuzz/site.h"

/* May leave a find with the site, which has to be simplified before anything else is judged. */
void judge(struct site *site, const struct candidate *candidate, const struct run *result);
/* One step, of at most one run. */
void judge_simplify(struct site *site);
/* False if the unchanged run fails. */
bool judge_baseline(struct site *site, struct patch nothing, const struct run *result);
void judge_import(struct site *site, struct patch patch, const struct run *result);
