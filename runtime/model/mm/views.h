/* Keeping mappings of a file and its content in step. A mapping is a copy: what the program stores
 * in a shared one is saved before the file is read, and what it writes is copied to each. */
#pragma once
#include "load/mappings.h"
#include "model/fs/inode.h"

/* Saves what shared mappings hold of this range of the file. */
void views_save(struct inode *inode, uint64_t offset, uint64_t size);
/* The same for a range of memory that is about to go, or to become read-only. */
void views_save_memory(uint64_t start, uint64_t size);
/* Before this range of the file is written. A private mapping shows the write too, in the pages
 * that the program has not changed. */
void views_prepare(struct inode *inode, uint64_t offset, uint64_t size);
/* This range of the file has been written, and its size may have changed. */
void views_update(struct inode *inode, uint64_t offset, uint64_t size, uint64_t old_size);
/* Makes the pages past the end of the file inaccessible, and those before it accessible again. */
void views_fit(struct inode *inode);
/* Copies the file's present content into a piece of a mapping. */
void views_fill(struct mapping piece);
bool views_may_write(const struct inode *inode);
