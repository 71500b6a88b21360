/* Giving a recorded answer again, but only to the very same question. */
#pragma once
#include "model/answer.h"

const struct answer *recall_first(long number);
const struct answer *recall_end(long number);

#define FOR_EACH_ANSWER(name, number)                                                              \
    for (const struct answer *name = recall_first(number), *name##_end = recall_end(number);       \
         name < name##_end; name++)

/* UNANSWERABLE if it was never asked. */
long recall(const struct call *call);
/* The same, but asked of any descriptor or path. */
long recall_from_any(const struct call *call);
/* For calls whose effect the model does not keep: they succeed if their subject exists. */
long recall_or_succeed(const struct call *call);
bool recall_cpuid(uint64_t registers[4]);
