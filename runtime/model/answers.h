/* The world's recorded results, by call. */
#pragma once
#include "model/kernel.h"

const struct answer *answers_from(long number);

#define FOR_EACH_ANSWER(name, number)                                                              \
    for (const struct answer *name = answers_from(number), *name##_end = answers_from(number + 1); \
         name < name##_end; name++)

/* The earliest successful call with this first argument, or with any if that is -1. NULL if there
 * is none. It shows how the process started out. */
const struct event *answers_first(long number, long first_argument);
long answers_first_result(long number, long first_argument, long otherwise);
/* Copies the buffer that such a call filled, if there was one, and returns its size. */
size_t answers_first_buffer(long number, long first_argument, unsigned index, void *to,
                            size_t room);
