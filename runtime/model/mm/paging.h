/* Large read-only mappings of files are filled as they are touched, so a run pays only for what it
 * looks at, and the fuzzer learns which messages those are. */
#pragma once
#include "load/mappings.h"

/* Until this is called, nothing is deferred. */
void paging_start(void);
/* Maps the mapping's file lazily. False if the caller has to copy its content now. */
bool paging_defer(struct mapping mapping);
/* Fills every mapping that reaches into this range, whose protection is about to change. */
void paging_settle(uint64_t start, uint64_t size);
