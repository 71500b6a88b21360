/* The life of a block: allocated, freed, kept in quarantine, and used again. */
#pragma once
#include "guest/heap/traces.h"

#define USUAL_ALIGNMENT 16

/* alignment is a power of two. These set errno when they fail. */
void *heap_allocate(uint64_t size, uint64_t alignment, bool is_zeroed, struct frame caller);
void *heap_resize(void *pointer, uint64_t size, uint64_t alignment, bool is_zeroed,
                  struct frame caller);
void heap_free(void *pointer, struct frame caller);
/* The size that was requested, so that a program which uses all of it stays within the block. */
uint64_t heap_size(void *pointer);
