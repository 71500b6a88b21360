/* Open files, and the table of operations that each kind of file has. */
#pragma once
#include <poll.h>

#include "model/fs/dentry.h"
#include "model/fs/transfer.h"

/* The C library defines O_LARGEFILE as 0, but the kernel sets and reports the flag. */
#define KERNEL_LARGEFILE 0100000
#define READABLE (POLLIN | POLLRDNORM)
#define WRITABLE (POLLOUT | POLLWRNORM)

struct file;

struct readiness {
    uint32_t events;
    /* Changes whenever the file wakes those that wait for the wanted events. Edge-triggered epoll
     * reports that. */
    uint64_t stamp;
};

/* How often something has woken its readers, its writers, and all who wait. */
struct wakeups {
    uint32_t readers, writers, all;
};

/* An operation that is NULL gives what Linux gives for a file that lacks it. */
struct file_operations {
    const char *name; /* in /proc/self/fd, if it has no path */
    long (*read)(struct file *file, struct transfer *transfer);
    long (*write)(struct file *file, struct transfer *transfer);
    struct readiness (*poll)(struct file *file, uint32_t wanted);
    long (*seek)(struct file *file, long offset, int whence);
    long (*ioctl)(struct file *file, uint32_t request, void *argument);
    /* Another process gets it, so from now on the recording speaks for its other end. */
    void (*share)(struct file *file);
    void (*release)(struct file *file);
    bool has_positions;      /* pread and pwrite work */
    bool depends_on_outside; /* time, a signal or another file can make it ready */
};

struct file {
    const struct file_operations *operations;
    struct inode *inode;
    struct dentry *dentry;
    const struct node *node; /* what the recording has for it, or NULL */
    struct stream *stream;   /* what its other end sends, if that is another process */
    void *data;              /* its kind's own */
    uint64_t position;
    uint32_t flags, references;
    uint32_t console;         /* 1 or 2 if it is the stdout or stderr that the user gave */
    uint32_t reported_events; /* see struct outside */
    struct f_owner_ex owner;  /* of SIGIO */
    int signal;
    bool was_watched; /* by any epoll file */
    struct file *next_async;
};

/* It has no reference yet. */
struct file *file_new(const struct file_operations *operations, struct inode *inode, int flags,
                      void *data);
void file_release(struct file *file);
/* Its present name, or the one that it had. */
struct dentry *file_dentry(const struct file *file);
bool file_can_read(const struct file *file);
bool file_can_write(const struct file *file);

/* These check the access mode, and use the transfer's position. */
long file_read(struct file *file, struct transfer *transfer);
long file_write(struct file *file, struct transfer *transfer);
struct readiness file_poll(struct file *file, uint32_t wanted);
/* For files on which lseek succeeds and does nothing. */
long file_seek_nowhere(struct file *file, long offset, int whence);

/* The result of a call that cannot go on yet: BLOCKED, or -EAGAIN if it is not to wait. */
long file_would_block(const struct file *file, int message_flags, uint64_t timeout);
/* The result of a write that has moved as many bytes as the thread's struct wait says. */
long file_finish_write(const struct file *file, const struct transfer *transfer, uint64_t timeout);
/* Whether another process or thread may have used it while a recorded call was under way. */
bool file_is_raced(const struct file *file);
uint64_t wakeups_stamp(struct wakeups wakeups, uint32_t wanted);
/* Wakes the threads that wait on the inode, and sends SIGIO for its files that have O_ASYNC. */
void file_wake_readers(const struct inode *inode, struct wakeups *wakeups);
void file_wake_writers(const struct inode *inode, struct wakeups *wakeups);
void file_set_async(struct file *file, bool is_on);
