/* Making /proc/self describe the program instead of the runtime that loaded it. */
#pragma once
#include "base/call.h"

struct identity {
    char path[PATH_LIMIT];
    struct bytes auxiliary;
};

extern struct identity identity;

/* May change the call's path. True if that also answers it. */
bool identity_redirect(struct call *call);
