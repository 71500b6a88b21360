/* Advisory locks. A lock's owner is a process for F_SETLK, and else an open file. */
#pragma once
#include "model/fs/inode.h"

struct lock {
    struct lock *next;
    const void *owner;
    uint64_t first, last;
    int type;       /* F_RDLCK, F_WRLCK or F_UNLCK */
    bool is_flock;  /* those of flock and those of fcntl do not see each other */
    bool is_closed; /* its open file has no descriptor left */
};

/* Another owner's lock that is in the way, or NULL. */
const struct lock *locks_conflict(const struct inode *inode, const struct lock *wanted);
/* Replaces whatever the owner has in that range. */
void locks_set(struct inode *inode, struct lock wanted);
void locks_release(struct inode *inode, const void *owner);
