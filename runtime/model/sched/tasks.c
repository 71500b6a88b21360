/* The ring of threads, and switching the processor between them. */
#include "model/sched/tasks.h"

#include "base/arena.h"

static struct {
    struct task first;
    struct task *loaded; /* whose vector registers the processor holds */
    struct task *unused;
} tasks PROGRAM_STATE;

static struct vector_state first_vectors PROGRAM_TABLE;

void tasks_start(void)
{
    tasks.first.next = tasks.loaded = &tasks.first;
    tasks.first.vectors = &first_vectors;
    current = &tasks.first.thread;
}

bool tasks_are_many(void)
{
    return current_task->next != current_task;
}

struct task *task_find(uint32_t id)
{
    struct task *start = current_task->next, *task = start;
    do {
        if (task->thread.id == id)
            return task;
        task = task->next;
    } while (task != start);
    return NULL;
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
    struct task *task = tasks.unused;
    task_load();
    if (task) {
        tasks.unused = task->next;
        *task = (struct task){.vectors = task->vectors};
    } else if ((task = arena_state(sizeof *task + sizeof *task->vectors + 64))) {
        task->vectors = (void *)ROUND_UP((uint64_t)(task + 1), 64);
    } else {
        return NULL;
    }
    thread_clone(&task->thread, call);
    task->thread.id = id;
    task->is_new = true;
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
}

void task_load(void)
{
    struct task *previous = tasks.loaded;
    if (previous == current_task)
        return;
    if (previous->has_exited) {
        previous->next = tasks.unused;
        tasks.unused = previous;
    } else {
        vectors_save(previous->vectors);
    }
    tasks.loaded = current_task;
    vectors_load(current_task->vectors);
    thread_set_fs_base(current->fs_base);
}

void task_reload(void)
{
    thread_set_fs_base(tasks.loaded->thread.fs_base);
}
