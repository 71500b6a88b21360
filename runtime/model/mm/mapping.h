/* The memory calls once the program has left the recording, and the cap on its memory. */
#pragma once
#include "load/mappings.h"

/* How much writable memory a run may add. */
#define MEMORY_ALLOWANCE (2UL << 30)

void mapping_diverge(void);
/* Notes in a new mapping which file it shows. */
void mapping_name_file(struct mapping *mapping, int fd, uint64_t offset);
/* Turns a fault past the end of a mapped file into the SIGBUS that Linux sends. */
void mapping_explain_fault(siginfo_t *info);
