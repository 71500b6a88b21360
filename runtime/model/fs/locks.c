/* The list of an inode's locks. */
#include "model/fs/locks.h"

#include "load/mappings.h"
#include "model/sched/wait.h"

/* An open file keeps its locks for as long as it has a descriptor or a mapping. */
static bool is_mapped(const void *owner)
{
    FOR_EACH_MAPPING(piece, 0, RUNTIME_START)
        if (piece.opened == owner)
            return true;
    return false;
}

const struct lock *locks_conflict(const struct inode *inode, const struct lock *wanted)
{
    const struct lock *found = NULL;
    for (const struct lock *lock = inode->locks; lock; lock = lock->next)
        if (lock->is_flock == wanted->is_flock && lock->owner != wanted->owner &&
            lock->first <= wanted->last && wanted->first <= lock->last && wanted->type != F_UNLCK &&
            (lock->type == F_WRLCK || wanted->type == F_WRLCK) &&
            (!found || lock->first < found->first) && (!lock->is_closed || is_mapped(lock->owner)))
            found = lock;
    return found;
}

static void add(struct inode *inode, struct lock lock)
{
    lock.next = inode->locks;
    inode->locks = memcpy(kernel_allocate_block(sizeof lock), &lock, sizeof lock);
}

void locks_set(struct inode *inode, struct lock wanted)
{
    struct lock *old = inode->locks, merged = wanted;
    inode->locks = NULL;
    while (old) {
        struct lock lock = *old, before = lock, after = lock;
        kernel_free_block(old, sizeof lock);
        old = lock.next;
        if (lock.owner != wanted.owner || lock.is_flock != wanted.is_flock ||
            lock.first > wanted.last + 1 || wanted.first > lock.last + 1) {
            add(inode, lock);
        } else if (lock.type == wanted.type) {
            merged.first = MIN(merged.first, lock.first);
            merged.last = MAX(merged.last, lock.last);
        } else {
            before.last = wanted.first - 1;
            after.first = wanted.last + 1;
            if (lock.first < wanted.first)
                add(inode, before);
            if (lock.last > wanted.last)
                add(inode, after);
        }
    }
    if (wanted.type != F_UNLCK)
        add(inode, merged);
    wait_wake_all();
}

void locks_release(struct inode *inode, const void *owner)
{
    for (struct lock *lock = inode->locks; lock; lock = lock->next)
        lock->is_closed |= lock->owner == owner;
    for (int is_flock = 0; is_flock < 2 && inode->locks && !is_mapped(owner); is_flock++)
        locks_set(inode,
                  (struct lock){
                      .owner = owner, .last = INT64_MAX, .type = F_UNLCK, .is_flock = is_flock});
}
