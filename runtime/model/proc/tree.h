/* The processes that the model runs. Once a run has left its recording,
 * each child that it starts is run too. Those from before are answered from the recording. */
#pragma once
#include "model/syscall.h"

/* A field of an open file that has another value while one process runs. See fs/bindings.h. */
struct binding {
    struct binding *next;
    const void **field, *value;
    const struct file *file;
};

/* Every process that the model runs and that has not exited, with the current one last. */
#define FOR_EACH_PROCESS(each)                                                                     \
    for (struct process *each = current_process->next, *each##_first = each; each;                 \
         each = each->next == each##_first ? NULL : each->next)

/* Runs a statement with another process as the current one. Its memory is out of reach. */
#define AS_PROCESS(other)                                                                          \
    for (struct process *as_before = tree_enter(other); as_before;                                 \
         tree_enter(as_before), as_before = NULL)

/* Runs a statement as each process that is neither stopped nor waiting in vfork. */
#define FOR_EACH_AWAKE(process)                                                                    \
    FOR_EACH_PROCESS(process)                                                                      \
        if (!process->is_stopped && !process->vfork_child)                                         \
            AS_PROCESS(process)

/* Whether this run may go on through fork and exec. */
bool tree_is_possible(void);

static inline bool tree_has_others(void)
{
    return current_process->next != current_process;
}

/* Whether the current process is the one that the plan's patch is for, if it has one. */
bool tree_is_in_patched_world(void);
/* The process that has this id or a thread with it, or NULL. */
struct process *tree_find(int id);
/* Whether the recorded process with this pid is one that the model runs or would run. */
bool tree_replaces(uint32_t pid);

/* Makes the process the current one, and returns the one that was. */
struct process *tree_enter(struct process *process);
