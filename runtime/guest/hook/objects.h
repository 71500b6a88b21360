/* What the library needs of the loaded ELF objects. */
#pragma once
#include "include/basics.h"

/* What the loader passes to each constructor. */
struct invocation {
    int count;
    char **arguments, **environment;
};

/* Whether a hook slot is in use already, as it is under env-fuzz. */
bool objects_are_hooked(void);
void objects_hook(void (*entry)(void));
/* This library's path, as the loader found it. */
const char *objects_own_path(void);
/* Runs libc's constructors, which are due only after ours. dlopen would run them without the
 * program's arguments and environment; with them, they can safely run twice. */
void objects_start_libc(struct invocation invocation);
