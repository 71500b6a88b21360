/* The user's hook. */
#pragma once
#include "include/envfuzz_hook.h"
#include "guest/hook/signals.h"
#include "guest/hook/vectors.h"

extern struct hook {
    void *before, *after;  /* either may be NULL */
    intptr_t errno_offset; /* from the thread pointer, and the same in every thread */
} hook __attribute__((visibility("hidden")));

/* variable is the environment's entry that names the hook. */
void hook_load(char **variable);

static inline bool hook_is_loaded(void)
{
    return hook.before || hook.after;
}

static inline enum envfuzz_action hook_run(void *function, struct envfuzz_call *call)
{
    int __seg_fs *error = (int __seg_fs *)hook.errno_offset;
    int kept = *error;
    signals_hold();
    enum envfuzz_action action = vectors_call(call, function);
    *error = kept;
    signals_release();
    return action;
}
