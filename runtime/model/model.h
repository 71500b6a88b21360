/* The model of the kernel, as replay and fuzzing see it. While the program follows the recording,
 * the model only tracks its state. After it diverges, the model answers every call, and only as a
 * real kernel could: if it cannot tell what that would be, the run ends as inconclusive. */
#pragma once
#include "model/hooks.h"

void model_start(const struct world *world);
/* Updates the model for a recorded event. A call's buffers are still as the program gave them. */
void model_follow(const struct event *event, uint32_t index, const struct call *call);
/* The program leaves the recording before the event with this index. */
void model_diverge(uint32_t index);

/* Fills in the model's time and how many of the inputs have arrived. */
void model_describe(struct stop *stop);

/* The gate's handlers after model_diverge. */
void model_call(struct call *call);
void model_retry(void);
void model_instruction(enum instruction instruction, uint64_t registers[4]);
void model_fault(void);
/* Whether a thread that makes no calls could be spinning until something else runs. */
bool model_could_preempt(void);
bool model_is_known_to_spin(void);
/* Preempts the current thread between two instructions. */
void model_preempt(void);
