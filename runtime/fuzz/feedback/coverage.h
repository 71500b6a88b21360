/* The edge counters of the last run, and what all runs have seen. It uses vector registers, so
 * it may run only when the program's are saved or finished with. */
#pragma once
#include "include/basics.h"

/* Before any fork, and before cpuid traps. */
void coverage_start(void);
void coverage_start_job(void);
/* From now on only the pages of counters that get written are scanned. */
void coverage_protect(void);
bool coverage_on_write_fault(uint64_t address);
/* Moves the counters into the trace, leaving them zero. */
void coverage_collect(void);

/* Whether the trace has an edge, or an edge's range of counts, that no kept run had. */
bool coverage_is_new(void);
/* In blocks of counters. */
uint32_t coverage_size(void);
/* A hash of just what is new. */
uint64_t coverage_hash_of_new(void);
/* Returns the number of new edges. */
uint32_t coverage_keep(void);
/* The same among runs that timed out, by edges alone, and in one step. */
bool coverage_keep_hang(void);
uint64_t coverage_hash(bool with_counts);
void coverage_visit(void (*visit)(void *context, uint32_t edge), void *context);
