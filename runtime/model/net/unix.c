/* Naming, connecting and closing Unix sockets. */
#include "model/net/unix.h"

#include <sys/un.h>
#include <unistd.h>

#include "base/text.h"
#include "model/fs/names.h"
#include "model/net/data.h"
#include "model/net/options.h"
#include "model/net/outside.h"
#include "model/sched/wait.h"

#define PATH_OFFSET offsetof(struct sockaddr_un, sun_path)
/* net.unix.max_dgram_qlen, as systemd sets it. */
#define DATAGRAM_LIMIT 512
#define DATAGRAM_OVERHEAD 32

/* As getsockname gives it: a path ends with its NUL. */
static struct address checked(const struct address *given)
{
    struct address address = {given->size, {0}};
    if (address_family(given) != AF_UNIX || given->size <= PATH_OFFSET ||
        given->size > sizeof(struct sockaddr_un))
        kernel_fail(-EINVAL);
    memcpy(address.bytes, given->bytes, given->size);
    if (address.bytes[PATH_OFFSET])
        address.size = PATH_OFFSET + strlen((char *)address.bytes + PATH_OFFSET) + 1;
    return address;
}

static struct lookup look_up(const struct address *address)
{
    return lookup_from(current_process->directory, current_process->root,
                       (const char *)address->bytes + PATH_OFFSET);
}

static struct socket *find_abstract(const struct address *address, int type)
{
    struct socket *socket = kernel.sockets;
    while (socket &&
           !(socket->is_bound && socket->type == type && address_is_same(&socket->local, address)))
        socket = socket->next;
    return socket;
}

static void bind_to_any(struct socket *socket)
{
    struct text name = {0};
    text_add(&name, "%05x", ++kernel.last_port);
    socket->local = (struct address){PATH_OFFSET + 1 + name.size, {AF_UNIX}};
    memcpy(socket->local.bytes + PATH_OFFSET + 1, name.data, name.size);
    const struct node *node = socket->file->node;
    if (node && !node->bound.bytes[PATH_OFFSET] && node->bound.size <= PATH_OFFSET &&
        node->local.size == socket->local.size && !find_abstract(&node->local, socket->type))
        socket->local = node->local;
    socket->is_bound = true;
}

static long bind_unix(struct socket *socket, const struct address *given)
{
    if (given->size == PATH_OFFSET && address_family(given) == AF_UNIX)
        return socket->local.size ? 0 : (bind_to_any(socket), 0);
    struct address address = checked(given);
    bool is_abstract = !address.bytes[PATH_OFFSET];
    struct lookup lookup = is_abstract ? (struct lookup){0} : look_up(&address);
    if (lookup.inode || socket->local.size)
        return lookup.inode ? -EADDRINUSE : -EINVAL;
    if (is_abstract && find_abstract(&address, socket->type))
        return -EADDRINUSE;
    if (!is_abstract) {
        mode_t mode = socket->file->inode->status.st_mode & ~current_process->umask;
        socket->bound_inode = names_create(&lookup, mode);
        socket->bound_inode->socket = socket;
    }
    outside_bind(socket, given);
    socket->local = address;
    return 0;
}

/* Fails if none of the program's sockets is there. NULL if another process's may be. */
static struct socket *find_other(const struct socket *socket, const struct address *given)
{
    struct address address = checked(given);
    if (!address.bytes[PATH_OFFSET])
        return find_abstract(&address, socket->type);
    struct lookup lookup = look_up(&address);
    lookup_follow(&lookup);
    struct inode *inode = lookup_found(&lookup);
    must(inode_permission(inode, W_OK));
    if (!inode_is(inode, S_IFSOCK) || (inode->is_own && !inode->socket))
        kernel_fail(-ECONNREFUSED);
    if (inode->socket && inode->socket->type != socket->type)
        kernel_fail(-EPROTOTYPE);
    return inode->socket;
}

static bool may_send(const struct socket *socket, const struct socket *other)
{
    return other->state != SOCKET_CONNECTED || other->peer == socket;
}

/* What has come from the old peer is dropped. */
static void set_datagram_peer(struct socket *socket, struct socket *other)
{
    struct socket *old = socket->peer;
    if (socket->state == SOCKET_CONNECTED && (old != other || !old) && socket->queue.first) {
        while (socket->queue.first)
            socket_pop(socket);
        if (old && old != socket && old->peer == socket)
            old->error = ECONNRESET, socket_wake(old);
    }
    socket->peer = other;
    socket->state = other ? SOCKET_CONNECTED : SOCKET_UNCONNECTED;
    socket->remote = other ? other->local : (struct address){0};
    wait_wake_all();
}

static long connect_unix(struct socket *socket, const struct address *address)
{
    if (socket->type == SOCK_DGRAM && address->size >= PATH_OFFSET &&
        address_family(address) == AF_UNSPEC)
        return set_datagram_peer(socket, NULL), 0;
    checked(address);
    if (!socket->local.size && socket_option(socket, SOL_SOCKET, SO_PASSCRED))
        bind_to_any(socket);
    if (socket->state == SOCKET_UNCONNECTED && outside_has_peer(socket, address))
        return outside_connect(socket, address);
    struct socket *other = find_other(socket, address);
    if (other && socket->type == SOCK_DGRAM)
        return may_send(socket, other) ? (set_datagram_peer(socket, other), 0) : -EPERM;
    if (!other || other->state != SOCKET_LISTENING || other->shut & SHUT_READING)
        return -ECONNREFUSED;
    if (socket_backlog_is_full(other))
        return file_would_block(socket->file, 0, socket_timeout(socket, SO_SNDTIMEO));
    if (socket->state != SOCKET_UNCONNECTED)
        return socket->state == SOCKET_CONNECTED ? -EISCONN : -EINVAL;
    struct socket *server = socket_connect_to(socket, other);
    server->local = socket->remote = other->local;
    server->remote = socket->local;
    server->peer_credentials = socket_own_credentials();
    socket->peer_credentials = other->peer_credentials;
    return 0;
}

static long listen_unix(struct socket *socket)
{
    if (!socket->local.size || socket->state == SOCKET_CONNECTED)
        return -EINVAL;
    socket->peer_credentials = socket_own_credentials();
    return 0;
}

static long shut_unix(struct socket *socket, int shut)
{
    socket->shut |= shut;
    if (socket->peer && socket_has_connections(socket)) {
        socket->peer->shut |= shut == SHUT_BOTH ? shut : shut ^ SHUT_BOTH;
        socket_wake(socket->peer);
    }
    return 0;
}

static long send_bytes(struct socket *socket, struct transfer *transfer)
{
    long done = current_task->wait.done;
    if (transfer->envelope && transfer->envelope->address.size)
        return socket->state == SOCKET_CONNECTED ? -EISCONN : -EOPNOTSUPP;
    if (socket->state != SOCKET_CONNECTED)
        return -ENOTCONN;
    if (socket->shut & SHUT_WRITING ||
        (transfer->size && socket->peer && socket->peer->shut & SHUT_READING))
        return done ?: socket_broken_pipe(transfer->flags);
    return socket_stream(socket) ? outside_send(socket, transfer)
                                 : data_send_bytes(socket, transfer);
}

static bool is_full(const struct socket *socket, const struct socket *other)
{
    return other->peer != socket && other->queue.count > DATAGRAM_LIMIT;
}

static long send_packet(struct socket *socket, struct transfer *transfer)
{
    const struct address *address = transfer->envelope ? &transfer->envelope->address : NULL;
    bool is_addressed = address && address->size && socket->type == SOCK_DGRAM;
    if (socket->type == SOCK_SEQPACKET)
        must(socket_take_error(socket));
    if (is_addressed)
        checked(address);
    else if (socket->state != SOCKET_CONNECTED && socket->type == SOCK_SEQPACKET)
        return -ENOTCONN;
    if (!socket->local.size && socket_option(socket, SOL_SOCKET, SO_PASSCRED))
        bind_to_any(socket);
    if (transfer->size > (size_t)socket_option(socket, SOL_SOCKET, SO_SNDBUF) - DATAGRAM_OVERHEAD &&
        !transfer_is_granted())
        return -EMSGSIZE;
    must(socket_take_error(socket));
    if (socket->shut & SHUT_WRITING)
        return -EPIPE;
    if (!is_addressed && socket->state != SOCKET_CONNECTED)
        return -ENOTCONN;
    struct socket *other = is_addressed ? find_other(socket, address) : socket->peer;
    if (!other && (is_addressed ? socket->file->node != NULL : socket_stream(socket) != NULL))
        return outside_attach(socket), outside_send(socket, transfer);
    if (!other && !is_addressed)
        set_datagram_peer(socket, NULL);
    if (!other || !may_send(socket, other) || other->shut & SHUT_READING)
        return !other ? -ECONNREFUSED : may_send(socket, other) ? -EPIPE : -EPERM;
    if ((is_full(socket, other) || (other == socket->peer && data_room(socket) <= 0)) &&
        !transfer_is_granted())
        return file_would_block(socket->file, transfer->flags, socket_timeout(socket, SO_SNDTIMEO));
    data_send_packet(other, transfer, data_ancillary(socket, transfer));
    return transfer->size;
}

static long send_unix(struct socket *socket, struct transfer *transfer)
{
    if (transfer->flags & MSG_OOB)
        return socket->type == SOCK_STREAM ? INCONCLUSIVE : -EOPNOTSUPP;
    return (socket->type == SOCK_STREAM ? send_bytes : send_packet)(socket, transfer);
}

static long nothing_unix(struct socket *socket, bool waits)
{
    if (socket_has_connections(socket) && socket->state != SOCKET_CONNECTED)
        return socket->type == SOCK_STREAM ? -EINVAL : -ENOTCONN;
    bool has_ended = socket->shut & SHUT_READING && (waits || socket->type != SOCK_DGRAM);
    return socket_take_error(socket) ?: has_ended ? 0 : -EAGAIN;
}

static uint32_t poll_unix(const struct socket *socket)
{
    bool is_closed = socket_has_connections(socket) && socket->state == SOCKET_UNCONNECTED;
    bool is_writable = socket->state != SOCKET_LISTENING && data_is_writable(socket) &&
                       !(socket->peer && is_full(socket, socket->peer));
    return (is_closed ? POLLHUP : 0) | (is_writable ? WRITABLE | POLLWRBAND : 0);
}

static void release_unix(struct socket *socket)
{
    struct socket *peer = socket->peer;
    if (socket->bound_inode)
        socket->bound_inode->socket = NULL;
    if (!peer || !socket_has_connections(socket))
        return;
    peer->shut = SHUT_BOTH;
    /* Linux takes an empty first packet for urgent data that has been read. */
    const struct packet *first = socket->queue.first;
    if ((first && (packet_size(first) || first->next)) || !socket->file)
        peer->error = ECONNRESET;
    socket_wake(peer);
}

const struct family unix_family = {bind_unix, connect_unix, listen_unix, shut_unix,
                                   send_unix, nothing_unix, poll_unix,   release_unix};
