/* Each end holds the bytes that wait to be read from it. A packet is its size, then its bytes. */
#include "model/fs/pipes.h"

#include <sys/socket.h>

#include "model/sched/wait.h"
#include "model/proc/signals.h"

#define PIPE_CAPACITY 65536UL
#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

long pipe_create(const struct call *call)
{
    bool is_socket = call->number == SYS_socketpair;
    int flags = call->number == SYS_pipe ? 0 : call->args[1];
    int type = is_socket ? flags & ~SOCKET_FLAGS : 0;
    flags &= SOCKET_FLAGS;
    struct object *first =
        object_claim(is_socket ? SYS_socketpair : SYS_pipe, is_socket ? call->args[0] : 0, type, 0);
    struct object *second = first ? object_of_node(first->node->peer) : NULL;
    if (!first) {
        uint32_t mode = is_socket ? S_IFSOCK | 0777 : S_IFIFO | 0600;
        first = object_new(NODE_PIPE, mode);
        second = object_new(NODE_PIPE, mode);
        first->pipe.peer = second;
        second->pipe.peer = first;
        first->pipe.has_packets = second->pipe.has_packets = type > SOCK_STREAM;
    }
    int pair[2];
    pair[0] = descriptor_open(first, flags | (is_socket ? O_RDWR : O_RDONLY));
    pair[1] = descriptor_open(second, flags | (is_socket ? O_RDWR : O_WRONLY));
    if (pair[0] < 0 || pair[1] < 0)
        return UNANSWERABLE;
    STORE(call->args[is_socket ? 3 : 0], pair);
    return 0;
}

static uint64_t queued(const struct object *object)
{
    return object->size - object->pipe.start;
}

uint64_t pipe_waiting(const struct object *object)
{
    uint64_t size = queued(object);
    if (size && object->pipe.has_packets)
        memcpy(&size, object->data + object->pipe.start, sizeof size);
    return size;
}

static bool has_ended(const struct object *object)
{
    return !object->pipe.peer->open_count || object->pipe.peer->pipe.is_shut;
}

/* A socket that is closed with bytes unread resets its peer. */
static bool was_reset(const struct object *object)
{
    const struct object *peer = object->pipe.peer;
    return S_ISSOCK(object->mode) && !object->pipe.has_packets && !peer->open_count && queued(peer);
}

long pipe_read(struct description *description, struct transfer *transfer)
{
    struct object *object = description->object;
    uint64_t header = object->pipe.has_packets ? sizeof(uint64_t) : 0;
    uint64_t waiting = pipe_waiting(object), size = MIN(waiting, transfer->size);
    /* A read can be logged before the write, in another thread, that supplied its bytes. */
    if (model.following && !(transfer->flags & MSG_PEEK))
        object->pipe.owed += header ? !queued(object) : transfer->size - size;
    if (!queued(object) && transfer->size && !model.following && was_reset(object)) {
        object->pipe.peer->size = object->pipe.peer->pipe.start = 0;
        return -ECONNRESET;
    }
    if (!queued(object)) {
        bool returns = model.following || !transfer->size || has_ended(object);
        return returns ? 0 : io_would_block(description, transfer->flags);
    }
    transfer_store(transfer, 0, object->data + object->pipe.start + header, size);
    transfer->full_size = header ? waiting : size;
    if (!(transfer->flags & MSG_PEEK))
        object->pipe.start += header + transfer->full_size;
    if (!queued(object))
        object->size = object->pipe.start = 0;
    model.stalls = 0;
    wait_wake_all();
    return size;
}

long pipe_broken(const struct transfer *transfer)
{
    if (!(transfer->flags & MSG_NOSIGNAL))
        signals_send(&(siginfo_t){.si_signo = SIGPIPE}, current->id);
    return -EPIPE;
}

long pipe_write(struct description *description, const struct transfer *transfer)
{
    struct object *reader = description->object->pipe.peer;
    uint64_t header = reader->pipe.has_packets ? sizeof(uint64_t) : 0;
    if (!transfer->size && S_ISFIFO(reader->mode))
        return 0;
    if (!model.following && (!reader->open_count || description->object->pipe.is_shut))
        return pipe_broken(transfer);
    /* A write is taken whole, as it would be once the reader had caught up. */
    if (!model.following && queued(reader) >= PIPE_CAPACITY)
        return io_would_block(description, transfer->flags);
    uint64_t repaid = MIN(reader->pipe.owed, header ? 1 : transfer->size);
    reader->pipe.owed -= repaid;
    if (header && repaid)
        return transfer->size;
    uint64_t size = transfer->size - repaid;
    if (reader->pipe.start > queued(reader)) {
        memmove(reader->data, reader->data + reader->pipe.start, queued(reader));
        reader->size = queued(reader);
        reader->pipe.start = 0;
    }
    object_reserve(reader, reader->size + header + size);
    memcpy(reader->data + reader->size, &size, header);
    transfer_fetch(transfer, repaid, reader->data + reader->size + header, size);
    reader->size += header + size;
    reader->pipe.total++;
    wait_wake_all();
    return transfer->size;
}

struct readiness pipe_readiness(const struct description *description)
{
    const struct object *object = description->object;
    int mode = description->flags & O_ACCMODE;
    bool has_room = queued(object->pipe.peer) < PIPE_CAPACITY;
    uint32_t events = (queued(object) ? POLLIN : 0) | (mode != O_RDONLY && has_room ? POLLOUT : 0);
    if (has_ended(object) && mode == O_RDWR)
        events |= POLLIN | POLLRDHUP | (object->pipe.peer->open_count ? 0 : POLLHUP);
    else if (has_ended(object))
        events |= mode == O_RDONLY ? POLLHUP : POLLERR;
    events |= was_reset(object) ? POLLERR : 0;
    return (struct readiness){events, object->pipe.total * 4 + has_ended(object) * 2 + has_room};
}
