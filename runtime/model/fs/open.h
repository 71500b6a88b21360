/* Opening an inode, which gives the file the operations of its kind. */
#pragma once
#include "model/fs/file.h"

/* The file that the recording had as this node. It has no reference yet. */
struct file *open_node(uint32_t index, int flags);
