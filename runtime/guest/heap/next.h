/* Standing in for a function of the C library, and calling the one that would have run. */
#pragma once
#include "include/basics.h"

#define EXPORT __attribute__((visibility("default")))

struct next {
    const char *name;
    void *function;
};

/* All are looked up at start-up, or else each fuzzed run would do it anew. */
#define NEXT(symbol)                                                                               \
    ({                                                                                             \
        static struct next next __attribute__((section("nexts"), aligned(16))) = {#symbol, NULL};  \
        (__typeof__(&symbol))(next.function ?: next_find(&next));                                  \
    })

/* Defines a function that runs the checks, and then the one that it stands in for. */
#define CHECKED(type, name, parameters, arguments, ...)                                            \
    EXPORT type name parameters                                                                    \
    {                                                                                              \
        __VA_ARGS__;                                                                               \
        return NEXT(name) arguments;                                                               \
    }

/* With the form that _FORTIFY_SOURCE calls, which takes the size of the destination too. */
#define FORTIFIED(type, name, parameters, arguments, ...)                                          \
    CHECKED(type, name, parameters, arguments, __VA_ARGS__)                                        \
    CHECKED(type, __##name##_chk, (LIST parameters, size_t room), (LIST arguments, room),          \
            __VA_ARGS__)

#define LIST(...) __VA_ARGS__

void *next_find(struct next *next);
void next_find_all(void);
/* Whether the malloc that would have run is not the C library's. */
bool next_is_other_allocator(void);
