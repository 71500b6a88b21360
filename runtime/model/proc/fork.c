/* A fork is a real one. The child of a vfork runs in its parent's real process, as it does in its
 * memory, until it calls execve. */
#include "model/proc/fork.h"

#include <sched.h>

#include "base/guest.h"
#include "intercept/signals.h"
#include "model/fs/bindings.h"
#include "model/fs/descriptors.h"
#include "model/mm/forking.h"
#include "model/mm/paging.h"
#include "model/proc/pidfd.h"
#include "model/proc/process.h"
#include "model/proc/real.h"
#include "model/proc/switch.h"
#include "model/proc/tree.h"
#include "model/sched/tasks.h"

#define KNOWN_FLAGS                                                                                \
    (CSIGNAL | CLONE_VM | CLONE_VFORK | CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_SETTID |  \
     CLONE_CHILD_CLEARTID | CLONE_DETACHED | CLONE_UNTRACED | CLONE_IO | CLONE_PIDFD)
/* How many processes may exist at once. Each is a real one, so a fork bomb has to end early. */
#define PROCESS_LIMIT 256

/* The nth child of a recorded process is given the world of its nth recorded child. */
static const struct world *world_of_next_child(void)
{
    const struct world *parent = kernel.world;
    return current_process->is_recorded && current_process->forks < parent->child_count
               ? &plan->worlds[parent->children[current_process->forks]]
               : NULL;
}

static struct place place_of_child(const struct world *world)
{
    if (world)
        return (struct place){.world = world};
    /* It shares its parent's peers, but none of the signals that were sent to that. */
    return (struct place){.world = kernel.world,
                          .horizon = kernel.horizon,
                          .signals_arrived = UINT32_MAX,
                          .next_refusal = kernel.world->refusal_count,
                          .last_recalled = kernel.last_recalled,
                          .next_reading = kernel.world->reading_count};
}

static void copy_thread(struct process *child)
{
    struct call call = thread_call();
    struct task *task = &child->leader;
    uint64_t room = (uint64_t)kernel_allocate(sizeof *task->vectors + 64);
    *task = (struct task){.next = task,
                          .vectors = (void *)ROUND_UP(room, 64),
                          .has_result = true,
                          .attributes = current_task->attributes};
    thread_clone(&task->thread, &call);
    task->thread.id = child->pid;
    child->task = child->loaded = task;
}

static struct process *copy_process(const struct world *world, int exit_signal)
{
    struct process *parent = current_process, *child = kernel_allocate(sizeof *child);
    child->pid = world ? world->pid : process_new_id();
    child->parent = parent;
    child->parent_pid = parent->pid;
    child->exit_signal = exit_signal;
    child->group = parent->group;
    child->session = parent->session;
    child->umask = parent->umask;
    child->personality = parent->personality;
    child->barriers = parent->barriers;
    child->memory = parent->memory;
    child->root = parent->root;
    child->directory = parent->directory;
    child->program = parent->program;
    child->facts = parent->facts;
    child->arguments = parent->arguments;
    child->environment = parent->environment;
    child->auxiliary = parent->auxiliary;
    child->auxiliary_place = parent->auxiliary_place;
    child->is_undumpable = parent->is_undumpable;
    child->refuses_huge_pages = parent->refuses_huge_pages;
    memcpy(child->limits, parent->limits, sizeof child->limits);
    child->actions = kernel_copy(parent->actions, SIGNAL_ACTIONS_SIZE);
    child->is_recorded = world;
    child->is_spawned = true, child->spawn_site = parent->spawn_site;
    child->place = place_of_child(world);
    copy_thread(child);
    descriptors_copy(&child->descriptors);
    bindings_inherit(child, world);
    return child;
}

static void add(struct process *child)
{
    struct process *parent = current_process;
    child->next = parent->next;
    child->next_sibling = parent->children;
    parent->next = parent->children = child;
    parent->forks++;
    kernel.now = MAX(kernel.now, child->place.world->start_time);
}

/* What the counters hold is flushed first, or the child would count it again. */
static bool fork_for_real(struct process *child)
{
    forking_share_memory();
    if (kernel.hooks->flush)
        kernel.hooks->flush(false);
    return real_fork(child->real = kernel_allocate(sizeof *child->real));
}

static void start_child(unsigned flags, uint32_t *child_id)
{
    thread_set_fs_base(current->fs_base);
    if (flags & CLONE_CHILD_SETTID)
        guest_copy(child_id, &current->id, sizeof *child_id);
}

static void check_limits(unsigned flags)
{
    uint64_t count = 0;
    FOR_EACH_PROCESS(process)
        count++;
    if (flags & ~KNOWN_FLAGS || !(flags & CLONE_VM) != !(flags & CLONE_VFORK) ||
        (flags & CSIGNAL) > SIGNAL_LIMIT || count >= PROCESS_LIMIT)
        kernel_fail(INCONCLUSIVE);
    if (count >= current_process->limits[RLIMIT_NPROC].rlim_cur && current_credentials->user.real)
        kernel_fail(-EAGAIN);
}

long fork_process(unsigned flags, uint32_t *parent_id, uint32_t *child_id)
{
    const struct world *world = world_of_next_child();
    check_limits(flags);
    if (flags & CLONE_PIDFD)
        must(flags & CLONE_PARENT_SETTID ? -EINVAL : descriptor_free_from(0));
    switch_prepare(world);
    task_load();
    paging_settle(0, RUNTIME_START);
    struct process *parent = current_process, *child = copy_process(world, flags & CSIGNAL);
    if (!(flags & CLONE_VFORK) && fork_for_real(child)) {
        switch_in();
        start_child(flags, child_id);
        return SWITCHED;
    }
    add(child);
    if (flags & CLONE_PIDFD)
        guest_copy(parent_id, &(int){pidfd_add(child, 0)}, sizeof(int));
    if (flags & CLONE_PARENT_SETTID)
        guest_copy(parent_id, &child->pid, sizeof *parent_id);
    if (!(flags & CLONE_VFORK))
        return child->pid;
    child->real = parent->real;
    parent->vfork_child = child;
    current_task->result = child->pid, current_task->has_result = true;
    vectors_save(current_task->vectors);
    tree_enter(child);
    start_child(flags, child_id);
    return SWITCHED;
}

/* They have had one address space. */
static void wake_parent(struct process *child)
{
    child->parent->vfork_child = NULL;
    child->parent->memory = child->memory;
}

static void load_parent(void)
{
    vectors_load(current_task->vectors);
    thread_set_fs_base(current->fs_base);
}

bool fork_is_in_parent(void)
{
    return current_process->parent && current_process->parent->vfork_child == current_process;
}

bool fork_leave_parent(void)
{
    struct process *child = current_process;
    if (!fork_is_in_parent())
        return true;
    if (kernel.hooks->flush)
        kernel.hooks->flush(false);
    if (real_fork(child->real = kernel_allocate(sizeof *child->real)))
        return true;
    /* The child goes first, so that the parent finds its descriptors closed on exec. */
    wake_parent(child);
    real_switch(child->real);
    switch_in();
    load_parent();
    return false;
}

void fork_return_to_parent(void)
{
    struct process *child = current_process;
    wake_parent(child);
    tree_enter(child->parent);
    load_parent();
}
