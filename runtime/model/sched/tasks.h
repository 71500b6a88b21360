/* The program's threads as user-space contexts, so that one process image is all the state. */
#pragma once
#include "model/kernel.h"

/* Every thread that has not exited, with the current one last. */
#define FOR_EACH_TASK(task)                                                                        \
    for (struct task *task = current_task->next, *task##_first = task; task;                       \
         task = task->next == task##_first ? NULL : task->next)

/* From 1, in the order of creation. */
static inline uint32_t task_number(const struct task *task)
{
    return task->earlier_threads + 1;
}

void tasks_start(void);
bool tasks_are_many(void);
uint32_t tasks_count(void);
struct task *task_find(uint32_t id);
/* Whether the id is that of the current process, or of one of its threads. */
bool tasks_have_pid(int pid);
/* The thread that a call names, where 0 is the current one. Of other processes nothing is known. */
struct task *task_named(int id);
/* The thread that a clone call makes; NULL if there is no room. */
struct task *task_clone(const struct call *call, uint32_t id);
/* Takes the current thread out of the ring. Its next pointer still leads into the ring. */
void task_exit(void);
void tasks_drop_others(void);
/* Setting current is cheap. This loads the rest of that thread's state into the processor. */
void task_load(void);
/* After a snapshot restore: sets the FS base again, to that of the loaded thread. */
void task_reload(void);
