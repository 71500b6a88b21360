/* When a process takes the tree's lock, and what it has to log or look at then. */
#include "record/sharing.h"

#include "record/buffers.h"
#include "record/dirty.h"
#include "record/robust.h"
#include "record/segments.h"
#include "record/tree.h"

/* A process whose calls all keep the lock still lets others run this often. */
#define CALLS_BETWEEN_TURNS 64

static struct {
    bool changes_segments; /* the call at hand does */
    bool had_company;      /* another process has run during it */
    bool shares_more;      /* than the log shows so far */
    unsigned streak;       /* of calls since the lock was taken */
    uint64_t shared_size;
    /* The tree's counts, as last seen. */
    uint64_t acquisitions, deaths, changes;
} sharing;

bool sharing_is_active(void)
{
    return scheduler_second_lock;
}

/* Starts or stops taking turns and tracking stores, as the process's segments now require. */
static void review(bool have_mappings_changed)
{
    static const struct second_lock lock = {sharing_lock, sharing_unlock, tree_lock_is_wanted};
    bool needs_lock = false;
    uint64_t shared_size = 0;
    sharing.changes = __atomic_load_n(&tree->changes, __ATOMIC_SEQ_CST);
    FOR_EACH_SEGMENT(piece)
    {
        needs_lock |= segment_needs_lock(piece.segment);
        shared_size += segment_is_shared(piece.segment) ? piece.end - piece.start : 0;
    }
    if (needs_lock && !sharing_is_active()) {
        tree_lock(real_current);
        scheduler_second_lock = &lock;
        sharing.acquisitions = tree->acquisitions;
        sharing.deaths = tree->deaths;
        /* Another process may have mapped one of the segments meanwhile. */
        return review(true);
    }
    if (have_mappings_changed || shared_size != sharing.shared_size)
        dirty_log_and_protect();
    if (!needs_lock && sharing_is_active())
        tree_unlock(real_current);
    scheduler_second_lock = needs_lock ? &lock : NULL;
    sharing.shares_more |= shared_size > sharing.shared_size;
    sharing.shared_size = shared_size;
}

static void review_if_due(void)
{
    if (tree && __atomic_load_n(&tree->changes, __ATOMIC_SEQ_CST) != sharing.changes)
        review(false);
}

void sharing_lock(void)
{
    if (!sharing_is_active())
        return;
    tree_lock(real_current);
    sharing.streak = 0;
    sharing.had_company = tree->acquisitions != sharing.acquisitions + 1;
    sharing.acquisitions = tree->acquisitions;
    if (sharing.had_company)
        dirty_refresh();
    review_if_due();
    if (sharing.deaths != tree->deaths)
        dirty_log_resident();
    sharing.deaths = tree->deaths;
}

/* Not before the mapping itself is in the log. */
static void log_shared_if_due(void)
{
    if (sharing.shares_more)
        dirty_log_shared();
    sharing.shares_more = false;
}

void sharing_unlock(void)
{
    if (!sharing_is_active())
        return;
    log_shared_if_due();
    robust_publish();
    dirty_log();
    tree_unlock(real_current);
}

static bool has_segment(uint64_t start, uint64_t size)
{
    FOR_EACH_MAPPING(piece, start, start + MIN(size, RUNTIME_START))
        if (piece.segment)
            return true;
    return false;
}

static bool changes_segments(const struct call *call)
{
    const uint64_t *args = call->args;
    switch (call->number) {
    case SYS_mmap:
        return (args[3] & MAP_TYPE) != MAP_PRIVATE ||
               (args[3] & MAP_FIXED && has_segment(args[0], args[1]));
    case SYS_mremap:
        return has_segment(args[0], args[1]) ||
               (args[3] & MREMAP_FIXED && has_segment(args[4], args[2]));
    case SYS_munmap:
    case SYS_mprotect:
        return has_segment(args[0], args[1]);
    default:
        return call->number == SYS_shmat || call->number == SYS_shmdt;
    }
}

void sharing_before_call(const struct call *call, const struct before *before)
{
    sharing.changes_segments = changes_segments(call);
    if (!sharing_is_active())
        return;
    log_shared_if_due();
    if (++sharing.streak > CALLS_BETWEEN_TURNS) {
        sharing_unlock();
        sharing_lock();
        sharing.streak++;
    }
    if (sharing.changes_segments)
        dirty_log_and_protect();
    else if (sharing.shared_size)
        buffers_visit_possible(call, before, dirty_pin);
}

void sharing_after_call(const struct call *call, const struct before *before)
{
    if (sharing.changes_segments && tree)
        review(true);
    sharing.changes_segments = false;
    if (!sharing_is_active())
        review_if_due();
    /* The copies were refreshed after the kernel had written, so comparing would not show it. */
    if (sharing.shared_size && !sharing.streak && sharing.had_company)
        buffers_visit_filled(call, before, dirty_mark_whole);
    dirty_unpin();
    /* Logged before the call, so that replay has it when the call returns. */
    if (sharing_is_active() && robust_free_after(call))
        dirty_log();
}

bool sharing_is_logged(void)
{
    return !sharing.shared_size || !sharing.streak;
}

void sharing_before_fork(void)
{
    if (!tree)
        return;
    segments_share_all();
    review(false);
    sharing_unlock();
}

void sharing_leave(void)
{
    if (sharing_is_active())
        threads_abandon_locks();
    sharing_unlock();
    scheduler_second_lock = NULL;
}
