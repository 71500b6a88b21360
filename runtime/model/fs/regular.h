/* Open regular files. */
#pragma once
#include "model/fs/file.h"

extern const struct file_operations regular_operations;

/* Applies seals and RLIMIT_FSIZE, and updates mappings and timestamps. */
long regular_truncate(struct inode *inode, const struct dentry *dentry, uint64_t size);
