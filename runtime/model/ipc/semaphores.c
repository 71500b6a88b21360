/* semget, semop and semctl. */
#include "model/ipc/semaphores.h"

#include <sys/sem.h>

#include "model/ipc/stores.h"
#include "model/proc/tree.h"
#include "model/recall.h"
#include "model/sched/clock.h"
#include "model/sched/wait.h"

/* Linux's defaults. */
#define LARGEST_SET 32000
#define LARGEST_VALUE 32767
#define OPERATION_LIMIT 500
/* Marks an owner as the pid of a process that the model runs, not the number of a recorded one. */
#define RUNNING (1U << 31)

struct semaphore_set {
    struct semaphore_set *next;
    int id, key, count;
    bool is_known; /* false if it may be older than the recording, and has not been set since */
    bool is_removed;
    /* What SEM_UNDO adds when a process ends. */
    struct adjustment {
        struct adjustment *next;
        uint32_t owner;
        int index, amount;
    } *adjustments;
    /* In the log, an operation may come before the one that let it go on. So these can be negative.
     */
    int values[];
};

/* The head of the list is in the state arena too, which all processes of a run share. */
static struct semaphore_set **sets PROGRAM_STATE;

void semaphores_start(void)
{
    sets = sets ?: kernel_allocate(sizeof *sets);
}

bool semaphores_exist(void)
{
    return sets && *sets;
}

#define FOR_EACH_SET(set)                                                                          \
    for (struct semaphore_set *set = sets ? *sets : NULL; set; set = set->next)

static struct semaphore_set *find(int id)
{
    FOR_EACH_SET(set)
    if (set->id == id)
        return set;
    return NULL;
}

static bool makes_new_set(int key, int flags)
{
    return key == IPC_PRIVATE || (flags & IPC_CREAT && flags & IPC_EXCL);
}

static void add_set(int id, int key, int count, int flags)
{
    if (count <= 0 || count > LARGEST_SET || (find(id) && !makes_new_set(key, flags)))
        return;
    semaphores_start();
    struct semaphore_set *set = kernel_allocate(sizeof *set + count * sizeof *set->values);
    *set = (struct semaphore_set){*sets, id, key, count, .is_known = makes_new_set(key, flags)};
    *sets = set;
}

static void operate(struct semaphore_set *set, struct sembuf operation, uint32_t owner)
{
    set->values[operation.sem_num] += operation.sem_op;
    if (!(operation.sem_flg & SEM_UNDO))
        return;
    struct adjustment *each = set->adjustments;
    while (each && (each->owner != owner || each->index != operation.sem_num))
        each = each->next;
    if (!each)
        each = set->adjustments =
            NEW(struct adjustment, set->adjustments, owner, operation.sem_num, 0);
    each->amount -= operation.sem_op;
}

static void undo(struct semaphore_set *set, struct adjustment *adjustment)
{
    if (adjustment->amount)
        set->values[adjustment->index] =
            MAX(set->values[adjustment->index] + adjustment->amount, 0);
    adjustment->amount = 0;
}

static void set_value(struct semaphore_set *set, int index, int value)
{
    set->values[index] = value;
    set->is_known |= index == set->count - 1;
    for (struct adjustment *each = set->adjustments; each; each = each->next)
        each->amount = each->index == index ? 0 : each->amount;
}

static void follow_control(struct semaphore_set *set, const struct event *event)
{
    uint32_t index = event->args[1], command = event->args[2];
    set->is_removed |= command == IPC_RMID;
    if (command == SETVAL && index < (uint32_t)set->count)
        set_value(set, index, event->args[3]);
    if (command != SETALL)
        return;
    const struct event *note = log_next_of_process(event);
    struct bytes values =
        note && note->kind == EVENT_MEMORY ? event_part(note, 0) : (struct bytes){0};
    set->is_known = values.size == set->count * sizeof(uint16_t);
    for (int i = 0; i < set->count && values.size == set->count * sizeof(uint16_t); i++)
        set_value(set, i, ((const uint16_t *)values.data)[i]);
}

static long follow(const void *argument)
{
    const struct event *event = argument;
    struct semaphore_set *set = find(event->args[0]);
    if (event->kind == EVENT_END) {
        FOR_EACH_SET(any)
        for (struct adjustment *each = any->adjustments; each; each = each->next)
            if (each->owner == event->process)
                undo(any, each);
    } else if (event->number == SYS_semget) {
        add_set(event->result, event->args[0], event->args[1], event->args[2]);
    } else if (set && event->number == SYS_semctl) {
        follow_control(set, event);
    } else if (set) {
        struct bytes given = event_part(event, 1);
        const struct sembuf *operations = (const void *)given.data;
        for (size_t i = 0; i < given.size / sizeof *operations; i++)
            if (operations[i].sem_num < set->count)
                operate(set, operations[i], event->process);
    }
    return 0;
}

void semaphores_follow(const struct event *event)
{
    kernel_attempt(follow, event);
}

static int unused_id(void)
{
    int id = INT32_MAX;
    while (find(id))
        id--;
    return id;
}

SYSCALL(semget, int key, int count, int flags)
{
    if (count < 0 || count > LARGEST_SET || (key == IPC_PRIVATE && !count))
        return -EINVAL;
    FOR_EACH_SET(set)
    if (key != IPC_PRIVATE && set->key == key && !set->is_removed)
        return makes_new_set(key, flags) ? -EEXIST : count > set->count ? -EINVAL : set->id;
    long id = recall();
    bool was_removed = id >= 0 && find(id) && find(id)->is_removed;
    if (was_removed && key != IPC_PRIVATE && !(flags & IPC_CREAT))
        return -ENOENT;
    if (id >= 0 ? find(id) != NULL : id == INCONCLUSIVE && key == IPC_PRIVATE)
        id = unused_id();
    add_set(must(id), key, count, was_removed ? IPC_CREAT | IPC_EXCL : flags);
    return id;
}

/* NULL if the model does not have it. */
static struct semaphore_set *set_in_use(int id)
{
    struct semaphore_set *set = find(id);
    if (set && set->is_removed)
        kernel_fail(current_task->wait.is_blocked ? -EIDRM : -EINVAL);
    for (struct adjustment *each = set ? set->adjustments : NULL; each; each = each->next)
        if (each->amount && each->owner & RUNNING && !tree_find(each->owner & ~RUNNING))
            undo(set, each);
    return set;
}

/* 0 if all of the operations can be done now. */
static long try_all(const struct semaphore_set *set, const struct sembuf *operations, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        int value = set->values[operations[i].sem_num], change = operations[i].sem_op;
        for (size_t earlier = 0; earlier < i; earlier++)
            if (operations[earlier].sem_num == operations[i].sem_num)
                value += operations[earlier].sem_op;
        if (change ? change < 0 && value + change < 0 : value)
            return operations[i].sem_flg & IPC_NOWAIT ? -EAGAIN : BLOCKED;
        if (value + change > LARGEST_VALUE)
            return -ERANGE;
    }
    return 0;
}

SYSCALL(semtimedop, int id, const struct sembuf *given, unsigned count,
        const struct timespec *timeout)
{
    struct sembuf operations[OPERATION_LIMIT];
    if (!count || count > OPERATION_LIMIT)
        return count ? -E2BIG : -EINVAL;
    fetch(operations, given, count * sizeof *given);
    uint64_t duration = clock_fetch_timespec(timeout);
    struct semaphore_set *set = set_in_use(id);
    if (!set || !set->is_known)
        return recall();
    for (size_t i = 0; i < count; i++)
        if (operations[i].sem_num >= set->count)
            return -EFBIG;
    long result = try_all(set, operations, count);
    if (result)
        return wait_at_most(result == BLOCKED ? duration : 0)
                   ?: result == BLOCKED ? -EAGAIN
                                        : result;
    for (size_t i = 0; i < count; i++)
        operate(set, operations[i], current_process->pid | RUNNING);
    wait_wake_all();
    return 0;
}

SYSCALL(semop, int id, const struct sembuf *given, unsigned count)
{
    return answer_semtimedop(id, given, count, NULL);
}

static long set_all(struct semaphore_set *set, const uint16_t *values)
{
    for (int i = 0; i < set->count; i++)
        if (FETCH(&values[i]) > LARGEST_VALUE)
            return -ERANGE;
    for (int i = 0; i < set->count; i++)
        set_value(set, i, FETCH(&values[i]));
    return 0;
}

SYSCALL(semctl, int id, int index, int command, uint16_t *argument)
{
    int value = (uint64_t)argument;
    bool names_set = command != IPC_INFO && command < SEM_STAT;
    struct semaphore_set *set = names_set ? set_in_use(id) : NULL;
    bool reads = command == GETVAL || command == GETALL;
    if (!set || (reads && !set->is_known))
        return recall();
    if (command == SETVAL && (value < 0 || value > LARGEST_VALUE))
        return -ERANGE;
    if ((command == GETVAL || command == SETVAL) && (index < 0 || index >= set->count))
        return -EINVAL;
    if (!reads)
        wait_wake_all();
    switch (command) {
    case IPC_RMID:
        return set->is_removed = true, 0;
    case GETVAL:
        return MAX(set->values[index], 0);
    case GETALL:
        for (int i = 0; i < set->count; i++)
            STORE(&argument[i], MAX(set->values[i], 0));
        return 0;
    case SETVAL:
        return set_value(set, index, value), 0;
    case SETALL:
        return set_all(set, argument);
    case IPC_STAT:
    case IPC_SET:
        return recall();
    default:
        return command >= GETPID && command <= GETZCNT ? INCONCLUSIVE : -EINVAL;
    }
}
