/* ioctl, fcntl, prctl and inotify: some requests are modelled, the rest get recorded results. */
#include <asm/ioctls.h>
#include <asm/termbits.h>

#include "model/fs/files.h"
#include "model/fs/pipes.h"
#include "model/recall.h"
#include "model/net/streams.h"

#define PIPE_SIZE 65536

static long bytes_waiting(struct description *description)
{
    struct object *object = description->object;
    switch (object->kind) {
    case NODE_FILE:
        return file_size(object) - description->offset;
    case NODE_PIPE:
        return pipe_waiting(object);
    case NODE_STREAM:
    case NODE_SOCKET:
        return stream_waiting(object);
    default:
        model_fail(-ENOTTY);
    }
}

/* The requests that change the model. UNANSWERABLE for the others. */
static long follow_ioctl(const struct call *call)
{
    struct description *description = descriptor(call->args[0]);
    struct object *object = description->object;
    uint32_t request = call->args[1];
    int value;
    if (request == FIONBIO) {
        FETCH(value, call->args[2]);
        description->flags = (description->flags & ~O_NONBLOCK) | (value ? O_NONBLOCK : 0);
    } else if (request == FIOCLEX || request == FIONCLEX) {
        descriptor_set_close_on_exec(call->args[0], request == FIOCLEX);
    } else if (request >= TCSETS && request <= TCSETSF && object_has_flag(object, NODE_TERMINAL)) {
        object->terminal_settings =
            object->terminal_settings ?: model_allocate(sizeof(struct termios));
        fetch(object->terminal_settings, call->args[2], sizeof(struct termios));
    } else {
        return UNANSWERABLE;
    }
    return 0;
}

static long answer_ioctl(const struct call *call)
{
    struct description *description = descriptor(call->args[0]);
    struct object *object = description->object;
    bool is_terminal = object_has_flag(object, NODE_TERMINAL);
    uint32_t request = call->args[1];
    if (request == FIONREAD) {
        int count = bytes_waiting(description);
        STORE(call->args[2], count);
        return 0;
    }
    if (request == TCGETS && is_terminal && object->terminal_settings) {
        store(call->args[2], object->terminal_settings, sizeof(struct termios));
        return 0;
    }
    long result = follow_ioctl(call);
    if (result == UNANSWERABLE && request != TIOCGPTPEER)
        result = recall(call);
    if (result != UNANSWERABLE || request == TIOCGPTPEER)
        return result;
    bool only_sets = !(call_argument(call, 2).direction & DIRECTION_IN);
    if (request == FIOASYNC || (is_terminal && only_sets))
        return 0;
    if (object->kind == NODE_SOCKET && (_IOC_TYPE(request) != 'T' || request == TIOCOUTQ))
        return recall_from_any(call);
    return is_terminal ? UNANSWERABLE : -ENOTTY;
}

static long answer_fcntl(const struct call *call)
{
    long result = descriptor_fcntl(call);
    if (result == UNANSWERABLE)
        result = recall(call);
    if (result != UNANSWERABLE)
        return result;
    short unlocked = F_UNLCK;
    switch ((int)call->args[1]) {
    case F_GETLK:
    case F_OFD_GETLK:
        STORE(call->args[2], unlocked);
        return 0;
    case F_GETPIPE_SZ:
    case F_SETPIPE_SZ:
        return S_ISFIFO(descriptor(call->args[0])->object->mode) ? PIPE_SIZE : -EBADF;
    default:
        return call_argument(call, 2).direction & DIRECTION_IN ? UNANSWERABLE : 0;
    }
}

static long answer_prctl(const struct call *call)
{
    long result = recall(call);
    bool sets = !strncmp(call_request(call)->name, "PR_SET_", strlen("PR_SET_"));
    return result == UNANSWERABLE && sets ? 0 : result;
}

static long answer_inotify_init(const struct call *call)
{
    struct object *object =
        object_claim(SYS_inotify_init, 0, 0, 0) ?: object_new(NODE_STREAM, 0600);
    return descriptor_open(object, call->number == SYS_inotify_init1 ? call->args[0] : 0);
}

static long answer_inotify_add_watch(const struct call *call)
{
    /* New watch descriptors are numbered above any that the recorded events could name. */
    static int watches PROGRAM_STATE;
    long result = recall(call);
    return result == UNANSWERABLE ? (1 << 20) + watches++ : result;
}

const struct answerer control_calls[] = {
    {SYS_ioctl, answer_ioctl, follow_ioctl},
    {SYS_fcntl, answer_fcntl, descriptor_fcntl},
    {SYS_prctl, answer_prctl, NULL},
    {SYS_inotify_init, answer_inotify_init, NULL},
    {SYS_inotify_init1, answer_inotify_init, NULL},
    {SYS_inotify_add_watch, answer_inotify_add_watch, NULL},
    {0},
};
