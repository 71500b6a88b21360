/* The stage that finds out which keywords the program knows. A program that looks words up by
 * their hash shows cmplog nothing, and takes the same path for many that it knows. So each word of
 * a table is tried, and kept if its run takes an edge that no misspelt word has. */
#pragma once
#include "fuzz/scheduler/job.h"

/* Before any fork, and once for each job. */
void vocabulary_start(void);
void vocabulary_start_job(void);
/* Looks for keywords in an entry, unless the job is still busy with those of another. */
void vocabulary_begin(const struct point *point, struct entry *entry);
bool vocabulary_is_due(const struct point *point);
/* Makes one run. */
void vocabulary_try(struct point *point);
