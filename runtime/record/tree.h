/* What the recorders of all processes share, and the lock that lets only one of the processes that
 * share memory run the program's code. */
#pragma once
#include "record/threads.h"

struct tree {
    uint32_t lock;         /* a robust futex */
    uint32_t pi_waiter;    /* the thread that may not be queued on its futex yet, or 0 */
    uint64_t acquisitions; /* of the lock */
    uint64_t deaths;       /* of processes that held it, and whose last stores are not logged */
    uint64_t changes;      /* to the flags of files */
    uint64_t last_anonymous;
    /* Hashes of the ranges of segments that have been logged whole, each with the count of deaths.
     */
    uint64_t recovered[256];
    /* The program's robust mutexes, as of each thread's last turn. */
    size_t held_count;
    struct held_mutex {
        uint32_t pid, thread;
        uint64_t segment, offset;
    } held[1024];
    /* Files and System V segments that are mapped shared: a hash table. */
    struct shared_file {
        uint64_t segment;
        uint32_t first_process; /* plus one */
        uint32_t flags;
    } files[1 << 14];
    /* By a hash of segment and page: how the logged stores have changed that page's sum. */
    uint64_t sums[1 << 16];
};

/* NULL until tree_open. */
extern struct tree *tree;

void tree_open(void);
void tree_lock(struct real_thread *self);
void tree_unlock(struct real_thread *self);
/* For the holder. Safe in signal context. */
bool tree_lock_is_wanted(void);
