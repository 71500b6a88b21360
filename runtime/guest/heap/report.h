/* Reporting an error and dying of SIGABRT. */
#pragma once
#include "guest/heap/blocks.h"

/* An access that begins in the block's slot. The culprit is a function, or NULL for an instruction.
 */
NORETURN void report_access(const struct block *block, const uint8_t *address, uint64_t size,
                            bool is_write, const char *culprit);
/* Poison that has been overwritten. */
NORETURN void report_damage(const struct block *block, const uint8_t *address, uint64_t size);
/* A pointer that is not the start of a live block. block may be NULL. */
NORETURN void report_free(const struct block *block, const uint8_t *address, const char *culprit);
/* The runtime has asked where this block is allocated. */
NORETURN void report_fresh(const struct block *block);
