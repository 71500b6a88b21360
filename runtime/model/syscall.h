/* How a syscall's handler is declared, and how it reaches the program's memory. */
#pragma once
#include "model/kernel.h"

/* Defines the handler for a row of syscall.tab. Each parameter is an int, a long or a pointer. A
 * pointer is the program's, so it is followed only by the functions below. */
#define SYSCALL(name, ...) long answer_##name(__VA_ARGS__)

/* Answers the current call with the code that the recorder uses for it. */
long serve_locally(void);

/* These fail with EFAULT. */
void fetch(void *to, const void *from, size_t size);
void store(void *to, const void *from, size_t size);
/* A string's length. Fails with too_long if it has limit bytes or more. */
size_t fetch_length(const char *text, size_t limit, long too_long);

#define FETCH(pointer)                                                                             \
    ({                                                                                             \
        __typeof__(((void)0, *(pointer))) fetched;                                                 \
        fetch(&fetched, (pointer), sizeof fetched);                                                \
        fetched;                                                                                   \
    })
#define STORE(pointer, ...)                                                                        \
    ({                                                                                             \
        __typeof__(*(pointer)) stored = __VA_ARGS__;                                               \
        store((pointer), &stored, sizeof stored);                                                  \
    })
#define STORE_IF_ASKED(pointer, ...) ((pointer) ? STORE(pointer, __VA_ARGS__) : (void)0)
