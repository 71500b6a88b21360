/* User and group ids, and capabilities. As in Linux, each thread has its own. */
#pragma once
#include <linux/capability.h>

#include "model/syscall.h"

#define NO_ID ((uint32_t)-1)
#define ALL_CAPABILITIES ((1UL << (CAP_CHECKPOINT_RESTORE + 1)) - 1)

void credentials_start(void);
void credentials_after_exec(void);
bool credentials_have_group(const struct credentials *credentials, uint32_t group);

static inline bool capable(int capability)
{
    return current_credentials->effective >> capability & 1;
}
