/* Regular files. A file is its node's messages end to end, so a changed message changes what
 * read, mmap, lseek and stat all see. The first write makes it a plain array of bytes. */
#pragma once
#include "model/fs/transfer.h"

uint64_t file_size(const struct object *object);
/* UNANSWERABLE if the recording does not hold those bytes. */
long file_read(const struct object *object, uint64_t offset, const struct transfer *transfer);
void file_write(struct object *object, uint64_t offset, const struct transfer *transfer);
void file_truncate(struct object *object, uint64_t size);
