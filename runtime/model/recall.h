/* Reusing a recorded result, but only for the same call with the same arguments. */
#pragma once
#include "model/answer.h"

const struct answer *recall_first(long number);
const struct answer *recall_end(long number);

#define FOR_EACH_ANSWER(name, number)                                                              \
    for (const struct answer *name = recall_first(number), *name##_end = recall_end(number);       \
         name < name##_end; name++)

/* UNANSWERABLE if the recording has no such call. */
long recall(const struct call *call);
/* The same, but the recorded call may have been on any descriptor or path. */
long recall_from_any(const struct call *call);
/* For calls whose effect is not modelled: they succeed if their file or descriptor exists. */
long recall_or_succeed(const struct call *call);
bool recall_cpuid(uint64_t registers[4]);
