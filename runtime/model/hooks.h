/* The callbacks and the patch through which replay and fuzzing control the model. */
#pragma once
#include "base/call.h"
#include "base/event.h"

#define MODEL_START_SHOWN 128

/* All but end may be NULL. None is called before the program has left the recording. */
struct model_hooks {
    /* The run has ended. Does not return. If it has detached, it ends with real_exit. */
    void (*end)(struct outcome outcome);
    /* The program makes a call, which has had no effect yet. */
    void (*call)(const struct call *call);
    /* The same, in every process, and only with a detector. */
    void (*sink)(const struct call *call);
    /* Something is about to happen that a finding may need the stack of. */
    void (*notice)(enum stop_reason reason);
    /* The program writes to the user's stdout (1) or stderr (2). */
    void (*output)(int console, struct bytes data);
    /* The program is about to observe a message. For a stream no state has changed yet, so the hook
     * may abandon the call and restart it later with model_retry. */
    void (*input)(uint32_t message);
    /* The size or the content of a message goes into an answer. */
    void (*look)(uint32_t message);
    /* Gets the first bytes of each write, to any descriptor. */
    void (*wrote)(struct bytes start, bool is_to_socket);
    /* The run is about to end as inconclusive, since the world lacks this file. */
    void (*lacks)(const char *path);
    /* The run is about to do what cannot be undone: its first fork or exec. Without this hook,
     * children are answered from the recording, and an exec ends the run. */
    void (*detach)(void);
    /* A real process is about to be forked, or else to lose its program. */
    void (*flush)(bool loses_program);
    /* In each real process that the model forks. */
    void (*forked)(void);
};

extern struct model_hooks model_hooks;
/* The changed messages. model_use_patch sets it, before the model diverges. */
extern struct patch model_patch;

/* A message's bytes, as the patch has them. */
struct bytes message_bytes(uint32_t index);
void message_was_read(uint32_t index);
