/* The ring of threads, and switching the processor between them. */
#include "model/sched/tasks.h"

#include "base/arena.h"

#define PID_LIMIT 4194304

static struct vector_state first_vectors PROGRAM_TABLE;

void tasks_start(void)
{
    struct task *leader = &kernel.first.leader;
    current_process = kernel.first.next = &kernel.first;
    leader->next = current_process->loaded = leader;
    leader->vectors = &first_vectors;
    current = &leader->thread;
}

bool tasks_are_many(void)
{
    return current_task->next != current_task;
}

uint32_t tasks_count(void)
{
    uint32_t count = 0;
    FOR_EACH_TASK(task)
        count++;
    return count;
}

struct task *task_find(uint32_t id)
{
    FOR_EACH_TASK(task)
        if (task->thread.id == id)
            return task;
    return NULL;
}

bool tasks_have_pid(int pid)
{
    return (uint32_t)pid == current_process->pid || task_find(pid);
}

struct task *task_named(int id)
{
    struct task *task = id ? task_find(id) : current_task;
    if (!task)
        kernel_fail(id < 0 || id > PID_LIMIT ? -ESRCH : INCONCLUSIVE);
    return task;
}

static struct task *last_in_ring(void)
{
    struct task *task = current_task;
    while (task->next != current_task)
        task = task->next;
    return task;
}

struct task *task_clone(const struct call *call, uint32_t id)
{
    task_load();
    struct task *task = current_process->unused_tasks;
    if (task) {
        current_process->unused_tasks = task->next;
        *task = (struct task){.vectors = task->vectors};
    } else if ((task = arena_state(sizeof *task + sizeof *task->vectors + 64))) {
        task->vectors = (void *)ROUND_UP((uint64_t)(task + 1), 64);
    } else {
        return NULL;
    }
    thread_clone(&task->thread, call);
    task->thread.id = id;
    task->earlier_threads = ++current_process->threads_made;
    task->attributes = current_task->attributes;
    task->has_result = true;
    vectors_save(task->vectors);
    last_in_ring()->next = task;
    task->next = current_task;
    return task;
}

void task_exit(void)
{
    task_load();
    last_in_ring()->next = current_task->next;
    current_task->has_exited = true;
}

void tasks_drop_others(void)
{
    current_task->next = current_task;
    current_task->earlier_threads = current_process->threads_made = 0;
    current_task->pause = (struct pause){0};
}

void task_load(void)
{
    struct task *previous = current_process->loaded;
    if (previous == current_task)
        return;
    if (previous->has_exited) {
        previous->next = current_process->unused_tasks;
        current_process->unused_tasks = previous;
    } else {
        vectors_save(previous->vectors);
    }
    current_process->loaded = current_task;
    vectors_load(current_task->vectors);
    thread_set_fs_base(current->fs_base);
}

void task_reload(void)
{
    thread_set_fs_base(current_process->loaded->thread.fs_base);
}
