/* Receiving, polling and ioctl, for sockets of any family. */
#include "model/net/socket_file.h"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <sys/ioctl.h>

#include "model/fs/descriptors.h"
#include "model/fs/stream.h"
#include "model/net/data.h"
#include "model/net/inet.h"
#include "model/net/interfaces.h"
#include "model/net/options.h"
#include "model/net/outside.h"
#include "model/net/unix.h"
#include "model/recall.h"
#include "model/sched/tasks.h"
#include "model/sched/wait.h"

static long receive_recorded(struct socket *socket, struct transfer *transfer)
{
    struct receipt receipt = {0};
    if (!socket_stream(socket) || socket->state == SOCKET_LISTENING)
        return -EAGAIN;
    long result = stream_receive(socket_stream(socket), transfer, &receipt);
    if (transfer->envelope) {
        transfer->envelope->recorded = receipt.message;
        transfer->envelope->is_truncated = receipt.full_size > transfer->size;
    }
    return result;
}

/* How many bytes a blocking read waits for. */
static size_t enough_for(const struct socket *socket, const struct transfer *transfer)
{
    size_t least = socket->options ? socket_option(socket, SOL_SOCKET, SO_RCVLOWAT) : 1;
    return transfer->flags & MSG_WAITALL ? transfer->size : MIN(least, transfer->size);
}

long socket_receive(struct socket *socket, struct transfer *transfer)
{
    bool is_stream = socket->type == SOCK_STREAM;
    bool waits = !(socket->file->flags & O_NONBLOCK) && !(transfer->flags & MSG_DONTWAIT);
    uint64_t *done = &current_task->wait.done;
    if (transfer->flags & (MSG_OOB | MSG_ERRQUEUE))
        return transfer->flags & MSG_ERRQUEUE ? -EAGAIN : is_stream ? -EINVAL : -EOPNOTSUPP;
    if (!is_stream)
        must(socket_take_error(socket));
    if (socket->queue.first && !is_stream)
        return data_receive_packet(socket, transfer);
    if (socket->queue.first) {
        if (tasks_are_many())
            transfer_limit(transfer);
        size_t got = data_receive_bytes(socket, transfer, *done);
        bool has_files = transfer->envelope && transfer->envelope->ancillary.file_count;
        bool is_short = got < enough_for(socket, transfer) && !socket->queue.first && !has_files;
        bool wants_more = is_short && waits && !socket->error && !(socket->shut & SHUT_READING);
        *done = wants_more ? got : 0;
        /* A Unix socket that looks for more loses its error. */
        if (is_short && socket->domain == AF_UNIX)
            socket->error = 0;
        if (!wants_more)
            return got;
    }
    long result = receive_recorded(socket, transfer);
    if (result == -EAGAIN && *done && (socket->error || socket->shut & SHUT_READING))
        return *done;
    if (result == -EAGAIN && socket->family->nothing)
        result = socket->family->nothing(socket, waits);
    if (result == -EAGAIN)
        result =
            file_would_block(socket->file, transfer->flags, socket_timeout(socket, SO_RCVTIMEO));
    return result != BLOCKED && is_stream && *done ? (long)*done : result;
}

static long read_socket(struct file *file, struct transfer *transfer)
{
    return transfer->size ? socket_receive(file->data, transfer) : 0;
}

static long write_socket(struct file *file, struct transfer *transfer)
{
    struct socket *socket = file->data;
    return socket->family->send(socket, transfer);
}

static struct readiness poll_socket(struct file *file, uint32_t wanted)
{
    const struct socket *socket = file->data;
    struct readiness ready =
        file->stream ? stream_readiness(file->stream, wanted) : (struct readiness){0};
    int shut = socket->shut | (ready.events & POLLHUP ? SHUT_READING : 0);
    ready.events &= ~POLLHUP;
    ready.events |= socket->family->poll ? socket->family->poll(socket) : WRITABLE;
    ready.events |= (socket->queue.first || socket->pending ? READABLE : 0) |
                    (shut & SHUT_READING ? READABLE | POLLRDHUP : 0) |
                    (shut == SHUT_BOTH ? POLLHUP : 0) | (socket->error ? POLLERR : 0);
    ready.stamp += wakeups_stamp(socket->wakeups, wanted);
    return ready;
}

static long bytes_waiting(const struct socket *socket)
{
    if (socket->state == SOCKET_LISTENING)
        return -EINVAL;
    if (!socket->queue.first)
        return socket_stream(socket) ? stream_waiting(socket_stream(socket)) : 0;
    return socket_has_connections(socket) ? socket->queue.bytes : packet_size(socket->queue.first);
}

static long control_socket(struct file *file, uint32_t request, void *argument)
{
    const struct socket *socket = file->data;
    switch (request) {
    case FIONREAD:
        return STORE((int *)argument, must(bytes_waiting(socket))), 0;
    case SIOCOUTQ:
    case SIOCOUTQNSD:
        if (socket->domain == AF_UNIX && socket->peer && socket->peer->queue.first)
            return recall();
        __attribute__((fallthrough));
    case SIOCATMARK:
        return STORE((int *)argument, 0), 0;
    case FIOSETOWN:
    case SIOCSPGRP: {
        int owner = FETCH((int *)argument);
        file->owner =
            (struct f_owner_ex){owner < 0 ? F_OWNER_PGRP : F_OWNER_PID, owner < 0 ? -owner : owner};
        return 0;
    }
    case FIOGETOWN:
    case SIOCGPGRP:
        return STORE((int *)argument,
                     file->owner.type == F_OWNER_PGRP ? -file->owner.pid : file->owner.pid),
               0;
    default:
        return _IOC_TYPE(request) == 'T' ? -ENOTTY : interfaces_control(request, argument);
    }
}

/* A pair that only the process itself used when it was recorded stays its own. */
static void share_socket(struct file *file)
{
    struct socket *socket = file->data;
    if (!socket->is_of_pair || file->stream || node_has(file->node, NODE_OWN))
        return;
    file->stream = stream_of(file->node);
    struct socket *peer = socket->peer;
    socket->peer = NULL;
    if (peer && peer->file)
        share_socket(peer->file);
}

static void release_socket(struct file *file)
{
    socket_release(file->data);
}

static const struct file_operations operations = {.read = read_socket,
                                                  .write = write_socket,
                                                  .poll = poll_socket,
                                                  .ioctl = control_socket,
                                                  .share = share_socket,
                                                  .release = release_socket};

struct socket *socket_of_file(const struct file *file)
{
    return file->operations == &operations ? file->data : NULL;
}

struct socket *socket_of_descriptor(int fd)
{
    struct socket *socket = socket_of_file(descriptor(fd));
    if (!socket)
        kernel_fail(-ENOTSOCK);
    return socket;
}

struct file *socket_open(struct socket *socket, int flags)
{
    return socket->file = file_new(&operations, inode_new(S_IFSOCK | ACCESSPERMS, NULL),
                                   O_RDWR | (flags & O_NONBLOCK), socket);
}

const struct family *socket_family(int domain, int type, int protocol)
{
    bool is_internet = domain == AF_INET || domain == AF_INET6;
    if (is_internet && type == SOCK_STREAM && (!protocol || protocol == IPPROTO_TCP))
        return &tcp_family;
    if (is_internet && type == SOCK_DGRAM && (!protocol || protocol == IPPROTO_UDP))
        return &udp_family;
    return domain == AF_UNIX ? &unix_family : &recorded_family;
}

struct file *socket_of_node(const struct node *node, int flags)
{
    struct socket *socket = socket_new(socket_family(node->domain, node->type, node->protocol),
                                       node->domain, node->type, node->protocol);
    struct file *file = socket_open(socket, flags);
    file->inode = inode_of_node(node - plan->nodes);
    file->node = node;
    file->stream = stream_of(node);
    socket->local = node->local;
    socket->remote = node->remote;
    socket->backlog = SOMAXCONN;
    socket->state = node->flags & NODE_LISTENS                            ? SOCKET_LISTENING
                    : node->remote.size || socket_has_connections(socket) ? SOCKET_CONNECTED
                                                                          : SOCKET_UNCONNECTED;
    return file;
}
