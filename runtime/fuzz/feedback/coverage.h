/* Edge coverage: the last run's trace, and the map of what all kept runs have covered. This code
 * uses vector registers, so it may run only when the program's are saved or no longer needed. */
#pragma once
#include "include/basics.h"

/* Call before any fork, and before cpuid is made to trap. */
void coverage_start(void);
void coverage_start_job(void);
/* Write-protects the counters, so that only the pages that get written have to be scanned. */
void coverage_protect(void);
bool coverage_on_write_fault(uint64_t address);
/* Moves the counters into the trace, leaving them zero. A run that ended at an exit point is
 * partial: it has a coverage map of its own, since its hit counts are not those of a whole run. */
void coverage_collect(bool is_partial);
/* In a run with several processes, each moves its counts to shared memory, and the executor
 * collects them from there. */
void coverage_flush(bool loses_program);
void coverage_collect_flushed(void);

/* Whether the trace has an edge, or a hit-count bucket of an edge, that no kept run had. */
bool coverage_is_new(void);
/* The same, for edges alone. */
bool coverage_has_new_edge(void);
/* The size of the trace, in blocks of counters. */
uint32_t coverage_size(void);
/* A hash of the trace's new coverage only. */
uint64_t coverage_hash_of_new(void);
/* Merges the trace into the coverage map. Returns the number of new edges. */
uint32_t coverage_keep(void);
void coverage_keep_partial(void);
/* Merges the trace into a separate map for timeouts. True if it adds an edge there. */
bool coverage_keep_hang(void);
uint64_t coverage_hash(bool with_counts);
/* The counter of each edge of the trace that no kept run had, or NULL if it is no longer mapped. */
void coverage_visit_new_counters(void (*visit)(const uint8_t *counter));
void coverage_visit(void (*visit)(void *context, uint32_t edge, uint8_t bucket), void *context);
