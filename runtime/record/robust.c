/* The tree's table of robust mutexes that are held. */
#include "record/robust.h"

#include "base/sys.h"
#include "record/segments.h"
#include "record/tree.h"

#define FOR_EACH_HELD(each)                                                                        \
    for (struct held_mutex *each = tree->held; each < tree->held + tree->held_count; each++)

static void add(uint32_t *word, void *unused)
{
    const struct mapping *mapping = mappings_at((uint64_t)word);
    (void)unused;
    if (mapping && mapping->segment && tree->held_count < COUNT(tree->held))
        tree->held[tree->held_count++] = (struct held_mutex){
            sys(getpid), current->id, mapping->segment, (uint64_t)word - mapping->origin};
}

void robust_publish(void)
{
    FOR_EACH_HELD(each)
    if (each->thread == current->id)
        *each-- = tree->held[--tree->held_count];
    thread_visit_robust_list(add, NULL);
}

static bool free_mutex(const struct held_mutex *mutex)
{
    FOR_EACH_SEGMENT(piece)
    {
        uint64_t word = piece.origin + mutex->offset;
        if (piece.segment == mutex->segment && word >= piece.start && word < piece.end &&
            thread_abandon_lock((uint32_t *)word, mutex->thread)) {
            sys(futex, word, FUTEX_WAKE, 1);
            return true;
        }
    }
    return false;
}

bool robust_free_after(const struct call *call)
{
    bool kills = call->number == SYS_kill && (int)call->args[1] == SIGKILL, has_freed = false;
    if (is_error(call->result) ||
        (!kills && call->number != SYS_wait4 && call->number != SYS_waitid))
        return false;
    FOR_EACH_HELD(each)
    {
        if (kills ? each->pid != (uint32_t)call->args[0] : sys(kill, each->pid, 0) != -ESRCH)
            continue;
        has_freed |= free_mutex(each);
        *each-- = tree->held[--tree->held_count];
    }
    return has_freed;
}
