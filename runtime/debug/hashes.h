/* Hashes of the program's state. */
#pragma once
#include "include/basics.h"

/* Memory that cannot be read counts as nothing. */
uint64_t hash_memory(uint64_t hash, uint64_t start, uint64_t size);
/* The current thread, its registers, and the top of its stack. */
uint64_t hash_registers(void);
/* Writable memory. Of a large mapping, only the two ends. */
uint64_t hash_writable_memory(void);
