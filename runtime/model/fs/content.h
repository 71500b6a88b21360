/* The bytes of a regular file. */
#pragma once
#include "model/fs/base_content.h"

/* Fails if it is not known. */
uint64_t content_size(const struct inode *inode);
/* From the transfer's position. INCONCLUSIVE if the world does not hold those bytes. */
long content_read(const struct inode *inode, const struct transfer *transfer);
/* Fills zeroed memory with a range of the file. False if that is not known. */
bool content_fill(const struct inode *inode, uint64_t offset, void *memory, size_t size);
bool content_is_whole(const struct inode *inode);
/* At the transfer's position. A transfer without a buffer leaves that range unknown. */
void content_write(struct inode *inode, const struct transfer *transfer);
void content_zero(struct inode *inode, uint64_t start, uint64_t end);
void content_truncate(struct inode *inode, uint64_t size);
/* The inode's status, with its present size. */
struct stat content_status(const struct inode *inode);
