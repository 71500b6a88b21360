/* Feedback from what the program writes and how it ends, which needs no counters. A run is new if
 * it has an exit status, or writes a word, that no kept run had and that is no echo of input. */
#pragma once
#include "fuzz/executor/run.h"

/* Before any fork. */
void outputs_start(void);
bool outputs_are_new(const struct run *run, struct patch patch);
void outputs_keep(const struct run *run);
