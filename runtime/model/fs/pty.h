/* Pseudoterminals of which the process has both ends. */
#pragma once
#include "model/fs/file.h"

#define SLAVE_MAJOR 136

struct file *pty_open_master(struct inode *multiplexer, int flags);
bool pty_is_slave(const struct inode *inode);
struct file *pty_open_slave(struct inode *inode, int flags);
/* Gives it the number that the recording shows. Any other file is left alone. */
void pty_renumber(struct file *master, uint32_t number);
