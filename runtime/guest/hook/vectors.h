/* Calling code that may use the floating-point and vector registers, which hold the program's. */
#pragma once

/* The state components of XSAVE. */
#define STATE_UP_TO_AVX512 0xe7
#define STATE_AVX 4
#define STATE_AVX512 0xe0

/* How they are saved. Plain moves are several times as fast as XSAVE. */
#define SAVE_BY_XSAVE 0
#define SAVE_AVX_BY_MOVES 1
#define SAVE_AVX512_BY_MOVES 2

#ifndef __ASSEMBLER__
void vectors_prepare(void);
/* Returns function(argument). */
int vectors_call(void *argument, void *function);
#endif
