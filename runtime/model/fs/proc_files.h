/* The regular files of /proc/self. */
#pragma once
#include "model/fs/file.h"

struct file *proc_file_open(struct inode *inode, int flags);
