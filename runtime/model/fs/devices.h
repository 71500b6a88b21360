/* Character devices. */
#pragma once
#include "model/fs/file.h"

/* INCONCLUSIVE for one that is neither modelled nor recorded. */
struct file *device_open(struct inode *inode, int flags);
bool device_is_zero(const struct inode *inode);
