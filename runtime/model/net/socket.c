/* What sockets of all families have in common. */
#include "model/net/socket.h"

#include "model/proc/signals.h"
#include "model/sched/wait.h"

struct socket *socket_new(const struct family *family, int domain, int type, int protocol)
{
    struct socket *socket = kernel_allocate(sizeof *socket);
    socket->family = family;
    socket->domain = domain;
    socket->type = type;
    socket->protocol = protocol;
    socket->peer_credentials = (struct ucred){0, -1, -1};
    socket->next = kernel.sockets;
    socket->link = &kernel.sockets;
    if (socket->next)
        socket->next->link = &socket->next;
    return kernel.sockets = socket;
}

void ancillary_drop_files(struct ancillary *ancillary)
{
    while (ancillary->file_count)
        file_release(ancillary->files[--ancillary->file_count]);
}

void socket_pop(struct socket *socket)
{
    struct ancillary *ancillary = socket->queue.first->extra;
    queue_pop(&socket->queue);
    if (ancillary) {
        ancillary_drop_files(ancillary);
        kernel_free_block(ancillary, sizeof *ancillary);
    }
}

static void forget_peer(struct socket *other, const struct socket *closed)
{
    if (!other || other->peer != closed)
        return;
    other->peer = NULL;
    /* It may have got its name after the two were connected. */
    if (closed->domain == AF_UNIX)
        other->remote = closed->local;
}

void socket_release(struct socket *socket)
{
    /* One that a child has inherited is in its parent's list. */
    if (*socket->link == socket && (*socket->link = socket->next))
        socket->next->link = socket->link;
    if (socket->family->release)
        socket->family->release(socket);
    for (; socket->pending; socket->pending = socket->pending->next_pending)
        socket_release(socket->pending);
    while (socket->queue.first)
        socket_pop(socket);
    forget_peer(socket->peer, socket);
    /* Any number of datagram sockets can be connected to one. */
    for (struct socket *other = kernel.sockets; other && socket->type == SOCK_DGRAM;
         other = other->next)
        forget_peer(other, socket);
}

long socket_take_error(struct socket *socket)
{
    int error = socket->error;
    socket->error = 0;
    return -error;
}

void socket_wake(struct socket *socket)
{
    socket->wakeups.all++;
    file_wake_readers(socket->file ? socket->file->inode : NULL, &socket->wakeups);
}

long socket_broken_pipe(int flags)
{
    if (!(flags & MSG_NOSIGNAL))
        signals_raise(SIGPIPE);
    return -EPIPE;
}

struct ucred socket_own_credentials(void)
{
    return (struct ucred){current_process->pid, current_credentials->user.effective,
                          current_credentials->group.effective};
}

bool socket_backlog_is_full(const struct socket *listener)
{
    int count = 0;
    for (const struct socket *each = listener->pending; each; each = each->next_pending)
        count++;
    return count > listener->backlog;
}

struct socket *socket_connect_to(struct socket *client, struct socket *listener)
{
    struct socket *server =
        socket_new(listener->family, listener->domain, listener->type, listener->protocol);
    struct socket **link = &listener->pending;
    while (*link)
        link = &(*link)->next_pending;
    *link = server;
    server->options = listener->options;
    server->state = client->state = SOCKET_CONNECTED;
    server->peer = client;
    client->peer = server;
    socket_wake(listener);
    client->wakeups.all++;
    return server;
}
