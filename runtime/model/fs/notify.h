/* Telling inotify's watches what the program does to files. */
#pragma once
#include <sys/inotify.h>

#include "model/fs/dentry.h"
#include "model/fs/queue.h"

struct inotify {
    struct queue events;
    struct watch *watches;
    uint32_t last_id, wakeups;
};

struct watch {
    struct watch *next_of_inode, *next_of_owner;
    struct inotify *owner;
    struct inode *inode;
    uint32_t id, mask;
};

/* An event of the inode itself. */
void notify_self(struct inode *inode, uint32_t event);
/* An event of a name, for the watches of its directory. */
void notify_entry(const struct dentry *dentry, const struct inode *inode, uint32_t event,
                  uint32_t cookie);
/* Both. dentry may be NULL. */
void notify(struct inode *inode, const struct dentry *dentry, uint32_t event);
/* The inode has lost its last name. */
void notify_deleted(struct inode *inode);
void watch_remove(struct watch *watch);
