/* The model of the kernel, as replay and fuzzing see it. While the program follows the recording
 * the model only keeps up. Once it has left it, the model answers every call, and never in a way
 * that no kernel could: where it has no honest answer, the run ends as inconclusive. */
#pragma once
#include "base/event.h"

#define MODEL_START_SHOWN 128

struct model_hooks {
    /* Does not return. */
    void (*end)(struct outcome outcome);
    /* The program writes to the user's stdout (1) or stderr (2). May be NULL. */
    void (*output)(int console, struct bytes data);
    /* The program learns something of a message. For one of a stream, nothing has changed yet, so
     * the call may be left here and taken up again with model_retry. May be NULL. */
    void (*input)(uint32_t message);
    /* The start of whatever the program writes, wherever it goes. May be NULL. */
    void (*wrote)(struct bytes start);
};

extern struct model_hooks model_hooks;
/* The changed messages. Set it before the model diverges. */
extern struct patch model_patch;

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
