/* vfork is run as a fork whose parent waits and then receives the pages that the child wrote.
 * The program sees the same, and each process can still be replayed alone. */
#include "record/fork.h"

#include <sched.h>

#include "base/arena.h"
#include "base/guest.h"
#include "base/plan.h"
#include "base/report.h"
#include "base/sys.h"
#include "record/log.h"
#include "record/notes.h"
#include "record/pages.h"
#include "record/preempt.h"
#include "record/sharing.h"
#include "record/signals.h"

#define RETURNED_LIMIT 16384

struct returned_pages {
    size_t count;
    struct {
        uint64_t address;
        uint8_t bytes[PAGE];
    } pages[RETURNED_LIMIT];
};

/* Shared with the children of this process, and with its parent if that waits in vfork. */
static struct returned_pages *from_child, *to_parent;

static void return_page(uint64_t address)
{
    if (to_parent->count == RETURNED_LIMIT)
        return;
    to_parent->pages[to_parent->count].address = address;
    to_parent->count += guest_copy(to_parent->pages[to_parent->count].bytes, (void *)address, PAGE);
}

void fork_return_memory(void)
{
    if (!to_parent)
        return;
    to_parent->count = 0;
    pages_visit(PAGES_WRITTEN_SINCE_FORK, return_page);
}

static void receive_memory(void)
{
    for (size_t i = 0; i < from_child->count; i++) {
        void *address = (void *)from_child->pages[i].address;
        if (guest_copy(address, from_child->pages[i].bytes, PAGE))
            page_log((uint64_t)address);
    }
}

static void store_id(uint64_t address, uint32_t id)
{
    if (guest_copy((void *)address, &id, sizeof id))
        log_memory((void *)address, sizeof id);
}

static void fill_event(struct event *event, const struct call *call, uint32_t process)
{
    event->number = call->number;
    event->result = call->result;
    memcpy(event->args, call->args, sizeof event->args);
    event->args[5] = process;
    log_finish(event, EVENT_CALL);
}

static void start_child(const struct call *parent_call)
{
    struct call call = *parent_call;
    call.result = current->context.rax = 0;
    fill_event(log_begin(0), &call, 0);
    if (call_clone_flags(&call) & CLONE_CHILD_SETTID)
        store_id(call.args[3], current->id);
    preempt_start();
    record_mirror_mask();
}

static long fork_process(const struct call *call, uint64_t flags, uint32_t process)
{
    bool lends_memory = flags & CLONE_VM;
    if (lends_memory) {
        from_child = from_child ?: arena_shared(sizeof *from_child);
        from_child->count = 0;
    }
    flags &= ~(CLONE_VM | CLONE_SIGHAND | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID);
    long pid = sys(clone, flags, NULL, call->args[2], NULL, call->args[4]);
    if (pid)
        return pid;
    to_parent = lends_memory ? from_child : NULL;
    from_child = NULL;
    event_log.process = process;
    thread_clone(current, call);
    threads_after_fork();
    sharing_lock();
    start_child(call);
    gate_resume();
}

void record_clone(struct call *call)
{
    uint64_t flags = call_clone_flags(call);
    bool unsupported = flags & CLONE_VM && !(flags & (CLONE_THREAD | CLONE_VFORK));
    if (unsupported)
        warn("refused a clone call for a process that shares memory but is not a thread");
    unsupported |= plan->refuses_fork && !(flags & CLONE_THREAD);
    uint32_t process = flags & CLONE_THREAD || unsupported ? 0 : log_new_process();
    if (process)
        sharing_before_fork();
    /* Reserved now, so that it comes before the child's first event. */
    struct event *event = log_begin(0);
    if (process)
        call->result = fork_process(call, flags, process);
    else
        call->result = unsupported ? -ENOSYS : threads_clone(call, start_child);
    fill_event(event, call, is_error(call->result) ? 0 : process);
    if (process && sharing_is_active()) {
        sharing_lock();
        /* Replay applies the stores that others have made meanwhile when it comes to this note. */
        log_memory(NULL, 0);
    }
    if (is_error(call->result))
        return;
    if (process && flags & CLONE_VM)
        receive_memory();
    if (flags & CLONE_PARENT_SETTID)
        store_id(call->args[2], call->result);
    if (flags & CLONE_PIDFD) {
        log_memory((void *)call->args[2], sizeof(int));
        note_descriptor(*(int *)call->args[2], ORIGIN_PROGRAM);
    }
}
