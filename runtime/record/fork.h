/* New threads and processes while recording. */
#pragma once
#include "base/call.h"

/* Serves clone, fork or vfork, and logs it on both sides. */
void record_clone(struct call *call);
/* A child of vfork does this before it execs or exits. Elsewhere it does nothing. */
void fork_return_memory(void);
