/* The runtime's own memory. It is zero-filled, costs nothing until touched, and is never freed. */
#pragma once
#include "include/basics.h"

/* Whole pages between guard pages, which no snapshot touches. */
void *arena_private(size_t size);
/* The same, but shared with the processes forked from here on. */
void *arena_shared(size_t size);
/* The same, but a shared mapping of a file from the given offset. */
void *arena_file(size_t size, int fd, uint64_t offset);

void arena_open_state(void);
/* Memory that is part of the program's state, like PROGRAM_STATE. NULL once it is used up. */
void *arena_state(size_t size);
extern size_t arena_state_used;
/* Shares that memory with the processes forked from here on. */
void arena_share_state(void);

/* Copies whole pages to memory that is zero-filled, and leaves pages of zeros untouched. */
void copy_used_pages(uint8_t *to, const uint8_t *from, size_t size);

/* The bounds of PROGRAM_STATE, from runtime.ld. */
extern char program_state_start[], program_state_end[];
