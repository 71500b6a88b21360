/* How replay and fuzzing steer the model, and hear from it. */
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
