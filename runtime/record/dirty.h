/* Finding and logging the process's stores to shared segments. Their pages are write-protected. The
 * first store to one makes it dirty: writable, with a copy to compare it with. All of this is for
 * the holder of the tree's lock. */
#pragma once
#include "load/mappings.h"

/* The gate's write_fault. */
bool dirty_on_write_fault(uint64_t address);
/* Logs what has changed in the dirty pages, and protects those that have long been the same. */
void dirty_log(void);
/* Logs the changes, and protects every shared segment. */
void dirty_log_and_protect(void);
/* Other processes have run, and have logged their own stores. */
void dirty_refresh(void);
/* The next dirty_log includes all of each dirty page in this range, changed or not. */
void dirty_mark_whole(uint64_t start, uint64_t size);
/* Replay will skip the code that has run since the last event. So the next dirty_log includes all
 * of each page whose copy may be older than that event. */
void dirty_at_checkpoint(void);
/* Logs every resident page of the shared segments, for stores that nobody has logged. */
void dirty_log_resident(void);
/* Logs an empty store to each shared segment, which tells replay that it is one. */
void dirty_log_shared(void);

/* Keeps a range writable for a call of the current thread, as the kernel would fail with EFAULT. */
void dirty_pin(uint64_t start, uint64_t size);
void dirty_unpin(void);

/* A hash of a page that no logged store changes, whichever process has made it. */
uint64_t dirty_unlogged_hash(uint64_t address);
