/* Descriptors that stand for a child, or for a process that the model runs. */
#pragma once
#include "model/syscall.h"

int pidfd_add(struct process *process, int flags);
/* Fails with EBADF if the descriptor is something else. */
struct process *pidfd_process(int fd);
