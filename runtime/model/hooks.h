/* The callbacks and the patch through which replay and fuzzing control the model. */
#pragma once
#include "base/event.h"

#define MODEL_START_SHOWN 128

struct model_hooks {
    /* The run has ended. Does not return. */
    void (*end)(struct outcome outcome);
    /* The program writes to the user's stdout (1) or stderr (2). May be NULL. */
    void (*output)(int console, struct bytes data);
    /* The program is about to observe a message. For a stream no state has changed yet, so the hook
     * may abandon the call and restart it later with model_retry. May be NULL. */
    void (*input)(uint32_t message);
    /* Gets the first bytes of each write, to any descriptor. May be NULL. */
    void (*wrote)(struct bytes start);
};

extern struct model_hooks model_hooks;
/* The changed messages. Set it before the model diverges. */
extern struct patch model_patch;
