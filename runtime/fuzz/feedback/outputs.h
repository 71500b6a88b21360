/* Feedback from the program's output and exit status, which needs no counters. A run is new if it
 * has a status, or writes a word, that no kept run had. Words echoed from the input are ignored. */
#pragma once
#include "fuzz/executor/run.h"

/* Before any fork. */
void outputs_start(void);
bool outputs_are_new(const struct run *run, struct patch patch);
void outputs_keep(const struct run *run);
