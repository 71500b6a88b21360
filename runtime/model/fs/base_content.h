/* What the world has of a regular file. A recorded file is its node's messages end to end, so a
 * changed message changes what read, mmap, lseek and stat all see. */
#pragma once
#include "model/fs/inode.h"
#include "model/fs/transfer.h"

uint64_t base_size(const struct inode *inode);
/* Copies a range below that size to the transfer, done bytes into it. False if it is not known. */
bool base_read(const struct inode *inode, uint64_t offset, size_t size,
               const struct transfer *transfer, size_t done);
/* Whether every byte is known. */
bool base_is_whole(const struct inode *inode);
/* The plan's binary that it is, or NULL. */
const struct binary *base_binary(const struct inode *inode);
