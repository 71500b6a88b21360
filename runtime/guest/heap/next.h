/* Interposing on a C library function, and calling the original. */
#pragma once
#include "include/basics.h"

#define EXPORT __attribute__((visibility("default")))

struct next {
    const char *name;
    void *function;
};

/* Symbols are looked up at start-up, since a lazy lookup would be repeated in every run. */
#define NEXT(symbol)                                                                               \
    ({                                                                                             \
        static struct next next __attribute__((section("nexts"), aligned(16))) = {#symbol, NULL};  \
        (__typeof__(&symbol))(next.function ?: next_find(&next));                                  \
    })

/* Defines a wrapper that runs the checks, and then calls the original. */
#define CHECKED(type, name, parameters, arguments, ...)                                            \
    EXPORT type name parameters                                                                    \
    {                                                                                              \
        __VA_ARGS__;                                                                               \
        return NEXT(name) arguments;                                                               \
    }

/* Also wraps the _FORTIFY_SOURCE variant, which takes the size of the destination too. */
#define FORTIFIED(type, name, parameters, arguments, ...)                                          \
    CHECKED(type, name, parameters, arguments, __VA_ARGS__)                                        \
    CHECKED(type, __##name##_chk, (LIST parameters, size_t room), (LIST arguments, room),          \
            __VA_ARGS__)

#define LIST(...) __VA_ARGS__

void *next_find(struct next *next);
void next_find_all(void);
/* Whether the malloc that would have run is not the C library's. */
bool next_is_other_allocator(void);
