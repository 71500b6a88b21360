/* New threads and processes while recording. */
#pragma once
#include "base/call.h"

/* Serves clone, fork or vfork, and logs it on both sides. */
void record_clone(struct call *call);
/* A vfork child sends its written pages to its parent before exec or exit. Otherwise a no-op. */
void fork_return_memory(void);
