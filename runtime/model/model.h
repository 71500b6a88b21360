/* The model of the kernel, as replay and fuzzing see it. While the program follows the recording
 * the model only keeps up. Once it has left it, the model answers every call, and never in a way
 * that no kernel could: where it has no honest answer, the run ends as inconclusive. */
#pragma once
#include "model/hooks.h"

void model_start(const struct world *world);
/* Keeps up with a recorded event. A call's buffers are as the program gave them. */
void model_follow(const struct event *event, uint32_t index, const struct call *call);
/* The program leaves the recording before the event with this index. */
void model_diverge(uint32_t index);

/* Fills in how far time and the inputs have come. */
void model_describe(struct stop *stop);

/* The gate's handlers from then on. */
void model_call(struct call *call);
void model_retry(void);
void model_instruction(enum instruction instruction, uint64_t registers[4]);
void model_fault(void);
/* Whether a thread that has long made no call could be waiting for something else to run. */
bool model_could_preempt(void);
bool model_is_known_to_spin(void);
/* Lets that happen, with the thread stopped between two instructions. */
void model_preempt(void);
