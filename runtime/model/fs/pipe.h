/* Pipes and FIFOs. */
#pragma once
#include "model/fs/file.h"

struct file *pipe_open(struct inode *inode, int flags);
/* Whether the call that has opened this file has to wait. If so, the thread now holds the file. */
bool pipe_awaits_other_end(struct file *file);
/* What waits in it; 0 for a file of another kind. */
size_t pipe_bytes(const struct file *file);
/* F_GETPIPE_SZ and F_SETPIPE_SZ. */
long pipe_control(struct file *file, int command, uint32_t size);
