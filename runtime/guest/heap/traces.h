/* Where blocks were allocated and freed. Each distinct stack is kept once, and has a number. */
#pragma once
#include "guest/heap/unwind.h"

/* In a function that the program calls: the frame of its caller. */
#define CALLER                                                                                     \
    ((struct frame){(uint64_t)__builtin_return_address(0),                                         \
                    (uint64_t)__builtin_frame_address(0) + 16,                                     \
                    *(uint64_t *)__builtin_frame_address(0)})

/* Reserves the tables. A later call makes no syscall, so traces cannot change a replay. */
void traces_start(void);
/* Call without blocks_lock held, since this may take the loader's lock. */
uint32_t trace_take(struct frame caller);
/* Returns how many return addresses there are, innermost first. */
unsigned trace_frames(uint32_t trace, const uint64_t **frames);
