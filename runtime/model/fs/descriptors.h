/* The descriptor table. */
#pragma once
#include "model/fs/file.h"

/* NULL if it is not open. */
struct file *descriptor_find(int fd);
/* These fail with EBADF. The first also does for a file that was opened with O_PATH. */
struct file *descriptor(int fd);
struct file *descriptor_raw(int fd);

/* The lowest free number from the given one on. Fails with EMFILE. */
int descriptor_free_from(uint32_t lowest);
/* Closes what had that number. */
int descriptor_install(int fd, struct file *file, bool closes_on_exec);
/* At the lowest free number. Of the flags only O_CLOEXEC counts. */
int descriptor_add(struct file *file, int flags);
/* A new file of a kind that has no inode of its own, such as eventfd. */
int descriptor_add_anonymous(const struct file_operations *operations, int flags, void *data);
void descriptor_close(int fd);
/* Gives a descriptor another number, which the recording shows that it had. */
void descriptor_renumber(int fd, int new_fd);

void descriptors_close_on_exec(void);
/* Files that were opened by the one name now have the other. */
void descriptors_follow_rename(const struct inode *inode, const struct dentry *from,
                               struct dentry *to);
/* For a child that the model runs. */
void descriptors_copy(struct descriptor_table *copy);
/* A child that is answered from the recording has inherited them all. */
void descriptors_share(void);
