/* Opening, copying and closing descriptors. */
#include "model/fs/descriptors.h"

#include <linux/close_range.h>

#include "model/sched/wait.h"

#define DESCRIPTOR_LIMIT 65536
#define OPEN_ONLY_FLAGS (O_CLOEXEC | O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC)
#define SETTABLE_FLAGS (O_APPEND | O_ASYNC | O_DIRECT | O_NOATIME | O_NONBLOCK)

struct slot {
    struct description *description;
    bool closes_on_exec;
};

uint64_t descriptor_limit PROGRAM_STATE;
static uint32_t highest PROGRAM_STATE;
static struct slot table[DESCRIPTOR_LIMIT] PROGRAM_TABLE;

struct description *descriptor_find(int fd)
{
    return (uint32_t)fd < DESCRIPTOR_LIMIT ? table[fd].description : NULL;
}

struct description *descriptor(int fd)
{
    struct description *description = descriptor_find(fd);
    if (!description)
        model_fail(-EBADF);
    return description;
}

static void release(uint32_t fd)
{
    struct description *description = table[fd].description;
    if (!description)
        return;
    table[fd].description = NULL;
    if (!--description->references)
        description->object->open_count--;
    wait_wake_all();
}

static long install(uint32_t fd, struct description *description, bool closes_on_exec)
{
    if (fd >= DESCRIPTOR_LIMIT)
        return UNANSWERABLE;
    description->references++;
    release(fd);
    table[fd] = (struct slot){description, closes_on_exec};
    highest = MAX(highest, fd);
    return fd;
}

static long install_lowest(uint32_t fd, struct description *description, bool closes_on_exec)
{
    if (model.following)
        return install(model.following->result, description, closes_on_exec);
    while (descriptor_find(fd))
        fd++;
    /* A kernel would return EMFILE, but few programs handle that, so the run is inconclusive. */
    return fd < descriptor_limit ? install(fd, description, closes_on_exec) : UNANSWERABLE;
}

static struct description *describe(struct object *object, int flags, uint64_t offset)
{
    struct description *description = model_allocate(sizeof *description);
    *description = (struct description){object, offset, flags & ~OPEN_ONLY_FLAGS, 0,
                                        object->node ? object->node->console : 0};
    object->open_count++;
    object->is_claimed = true;
    return description;
}

long descriptor_open(struct object *object, int flags)
{
    return install_lowest(0, describe(object, flags, 0), flags & O_CLOEXEC);
}

void descriptors_inherit(void)
{
    for (uint32_t i = 0; i < model.world->inherited_count; i++) {
        const struct inherited *entry = &model.world->inherited[i];
        struct description *description =
            descriptor_find(entry->shares)
                ?: describe(object_of_node(entry->node), entry->flags, entry->offset);
        description->console = entry->console;
        install(entry->number, description, entry->flags & O_CLOEXEC);
    }
}

void descriptors_follow_note(const struct event *note, struct object *object)
{
    uint64_t flags = note->args[DESCRIPTOR_FLAGS];
    struct description *description = describe(object, flags, note->args[DESCRIPTOR_OFFSET]);
    description->console = note->flags & (EVENT_TO_STDOUT | EVENT_TO_STDERR);
    install(note->args[DESCRIPTOR_NUMBER], description, flags & O_CLOEXEC);
}

void descriptor_set_close_on_exec(int fd, bool value)
{
    descriptor(fd);
    table[fd].closes_on_exec = value;
}

void descriptors_close_on_exec(void)
{
    for (uint32_t fd = 0; fd <= highest; fd++)
        if (table[fd].closes_on_exec)
            release(fd);
}

static long answer_close(const struct call *call)
{
    descriptor(call->args[0]);
    release(call->args[0]);
    return 0;
}

static long answer_close_range(const struct call *call)
{
    uint32_t first = call->args[0], last = call->args[1];
    for (uint32_t fd = first; fd <= MIN(last, highest); fd++)
        if (call->args[2] & CLOSE_RANGE_CLOEXEC)
            table[fd].closes_on_exec = true;
        else
            release(fd);
    return first > last ? -EINVAL : 0;
}

static long answer_dup(const struct call *call)
{
    uint32_t old = call->args[0], new = call->args[1];
    if (call->number == SYS_dup3 && (old == new || (int)call->args[2] & ~O_CLOEXEC))
        return -EINVAL;
    struct description *description = descriptor(old);
    if (call->number == SYS_dup)
        return install_lowest(0, description, false);
    if (new >= descriptor_limit && !model.following)
        return -EBADF;
    bool closes_on_exec = call->number == SYS_dup3 && call->args[2] & O_CLOEXEC;
    return old == new ? new : install(new, description, closes_on_exec);
}

long descriptor_fcntl(const struct call *call)
{
    int fd = call->args[0], command = call->args[1];
    uint32_t value = call->args[2];
    struct description *description = descriptor(fd);
    switch (command) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
        if (value >= descriptor_limit && !model.following)
            return -EINVAL;
        return install_lowest(value, description, command == F_DUPFD_CLOEXEC);
    case F_GETFD:
        return table[fd].closes_on_exec;
    case F_SETFD:
        table[fd].closes_on_exec = value & FD_CLOEXEC;
        return 0;
    case F_GETFL:
        return description->flags;
    case F_SETFL:
        description->flags = (description->flags & ~SETTABLE_FLAGS) | (value & SETTABLE_FLAGS);
        return 0;
    default:
        return UNANSWERABLE;
    }
}

const struct answerer descriptor_calls[] = {
    {SYS_close, answer_close, answer_close},
    {SYS_close_range, answer_close_range, answer_close_range},
    {SYS_dup, answer_dup, answer_dup},
    {SYS_dup2, answer_dup, answer_dup},
    {SYS_dup3, answer_dup, answer_dup},
    {0},
};
