/* Open directories. A listing holds the names that the directory had when it was first read. */
#pragma once
#include "model/fs/file.h"

extern const struct file_operations directory_operations;

/* Fails if the world does not show it. */
bool directory_is_empty(struct inode *directory);
/* The order, the inode numbers and the positions of a listing are the file system's choice. This
 * makes the next getdents64 give these recorded entries. False if the model has other names. */
bool directory_expect(struct file *file, struct bytes entries);
