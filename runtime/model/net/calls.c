/* The calls that make, name and connect sockets. */
#include <linux/netlink.h>
#include <netinet/in.h>

#include "model/fs/descriptors.h"
#include "model/fs/stream.h"
#include "model/net/addresses.h"
#include "model/net/interfaces.h"
#include "model/net/options.h"
#include "model/net/outside.h"
#include "model/net/socket_file.h"
#include "model/proc/credentials.h"
#include "model/sched/wait.h"

#define TYPE_MASK 0xf
#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)
#define FAMILY_LIMIT 46
#define PROTOCOL_LIMIT 263

static bool was_used(int domain, int protocol)
{
    FOR_EACH_NODE(i) {
        const struct node *node = &plan->nodes[i];
        if (node->kind == NODE_SOCKET && (int)node->domain == domain &&
            (int)node->protocol == protocol)
            return true;
    }
    return false;
}

/* A kernel may lack any family or protocol, so one that the recording never used is unsupported. */
static const struct family *unrecorded_family(int domain, int type, int protocol)
{
    if (was_used(domain, protocol) && domain != AF_INET && domain != AF_INET6)
        kernel_fail(INCONCLUSIVE);
    if (domain == AF_NETLINK && protocol == NETLINK_ROUTE &&
        (type == SOCK_RAW || type == SOCK_DGRAM))
        return &route_family;
    if (domain != AF_INET && domain != AF_INET6)
        kernel_fail(domain == AF_NETLINK ? -EPROTONOSUPPORT : -EAFNOSUPPORT);
    if (protocol < 0 || protocol >= PROTOCOL_LIMIT)
        kernel_fail(-EINVAL);
    if (type == SOCK_RAW && protocol)
        kernel_fail(capable(CAP_NET_RAW) ? INCONCLUSIVE : -EPERM);
    kernel_fail(type >= SOCK_STREAM && type <= SOCK_RAW ? -EPROTONOSUPPORT : -ESOCKTNOSUPPORT);
}

static struct file *create(int domain, int flagged_type, int protocol, const struct node *node)
{
    int type = flagged_type & TYPE_MASK;
    if (flagged_type & ~(TYPE_MASK | SOCKET_FLAGS))
        kernel_fail(-EINVAL);
    if (domain < 0 || domain >= FAMILY_LIMIT || type > SOCK_PACKET)
        kernel_fail(domain < 0 || domain >= FAMILY_LIMIT ? -EAFNOSUPPORT : -EINVAL);
    if (domain == AF_UNIX) {
        type = type == SOCK_RAW ? SOCK_DGRAM : type;
        must(protocol && protocol != AF_UNIX ? -EPROTONOSUPPORT : 0);
        must(type == SOCK_STREAM || type == SOCK_DGRAM || type == SOCK_SEQPACKET
                 ? 0
                 : -ESOCKTNOSUPPORT);
        protocol = 0;
    }
    const struct family *family = socket_family(domain, type, protocol);
    struct stream *again =
        domain == AF_NETLINK && !node ? outside_ask_kernel_again(type, protocol) : NULL;
    node = again ? again->node : node;
    if (family == &recorded_family && !node)
        family = unrecorded_family(domain, type, protocol);
    struct file *file = socket_open(socket_new(family, domain, type, protocol), flagged_type);
    file->node = node, file->stream = again;
    return file;
}

SYSCALL(socket, int domain, int type, int protocol)
{
    int fd = descriptor_free_from(0);
    const struct node *node = node_claim(SYS_socket, domain, type & ~SOCKET_FLAGS, protocol);
    return descriptor_install(fd, create(domain, type, protocol, node), type & SOCK_CLOEXEC);
}

SYSCALL(socketpair, int domain, int type, int protocol, int *fds)
{
    int pair[2] = {descriptor_free_from(0)};
    pair[1] = descriptor_free_from(pair[0] + 1);
    const struct node *node = node_claim(SYS_socketpair, domain, type & ~SOCKET_FLAGS, 0);
    struct socket *first = create(domain, type, protocol, node)->data;
    if (domain != AF_UNIX)
        return -EOPNOTSUPP;
    store(fds, pair, sizeof pair);
    struct socket *ends[] = {
        first, create(domain, type, protocol, node ? &plan->nodes[node->peer] : NULL)->data};
    for (int i = 0; i < 2; i++) {
        ends[i]->peer = ends[!i];
        ends[i]->state = SOCKET_CONNECTED;
        ends[i]->is_of_pair = true;
        ends[i]->peer_credentials = socket_own_credentials();
        descriptor_install(pair[i], ends[i]->file, type & SOCK_CLOEXEC);
    }
    return 0;
}

SYSCALL(bind, int fd, const void *given, int size)
{
    struct socket *socket = socket_of_descriptor(fd);
    struct address address = address_fetch(given, size);
    must(socket->family->bind(socket, &address));
    socket->is_bound = true;
    return 0;
}

SYSCALL(connect, int fd, const void *given, int size)
{
    descriptor(fd);
    struct address address = address_fetch(given, size);
    struct socket *socket = socket_of_descriptor(fd);
    return socket->family->connect ? socket->family->connect(socket, &address) : INCONCLUSIVE;
}

SYSCALL(listen, int fd, unsigned backlog)
{
    struct socket *socket = socket_of_descriptor(fd);
    must(socket_has_connections(socket) ? socket->family->listen(socket) : -EOPNOTSUPP);
    socket->state = SOCKET_LISTENING;
    socket->backlog = MIN(backlog, SOMAXCONN);
    if (node_has(socket->file->node, NODE_LISTENS))
        outside_attach(socket);
    wait_wake_all();
    return 0;
}

/* The socket's name, or the form that a socket without one gives. */
static struct address name_of(const struct socket *socket, const struct address *name)
{
    uint32_t size = socket->domain == AF_INET      ? sizeof(struct sockaddr_in)
                    : socket->domain == AF_INET6   ? sizeof(struct sockaddr_in6)
                    : socket->domain == AF_NETLINK ? sizeof(struct sockaddr_nl)
                                                   : sizeof(sa_family_t);
    return name->size ? *name : (struct address){size, {socket->domain}};
}

static struct address peer_name(const struct socket *socket)
{
    return name_of(socket, socket->peer && socket->domain == AF_UNIX ? &socket->peer->local
                                                                     : &socket->remote);
}

/* NULL if no connection waits. */
static struct file *next_connection(struct socket *listener, int flags)
{
    struct socket *own = listener->pending;
    if (own) {
        listener->pending = own->next_pending;
        wait_wake_all();
        return socket_open(own, flags);
    }
    struct stream *stream = socket_stream(listener);
    const struct message *message = stream ? stream_peek(stream) : NULL;
    if (!message)
        return NULL;
    stream->next++;
    if (message->flags & MESSAGE_END)
        kernel_fail(message->value ?: -EINVAL);
    struct file *file = socket_of_node(&plan->nodes[message->value], flags);
    socket_of_file(file)->options = listener->options;
    return file;
}

SYSCALL(accept4, int fd, void *address, unsigned *size, int flags)
{
    descriptor(fd);
    if (flags & ~SOCKET_FLAGS)
        return -EINVAL;
    struct socket *listener = socket_of_descriptor(fd);
    int new_fd = descriptor_free_from(0);
    if (listener->state != SOCKET_LISTENING)
        return socket_has_connections(listener) ? -EINVAL : -EOPNOTSUPP;
    struct file *file = next_connection(listener, flags);
    if (!file && listener->shut & SHUT_READING && !(listener->file->flags & O_NONBLOCK))
        return -EINVAL;
    if (!file)
        return file_would_block(listener->file, 0, socket_timeout(listener, SO_RCVTIMEO));
    kernel.stalls = 0;
    if (address)
        address_store(address, size, peer_name(file->data));
    return descriptor_install(new_fd, file, flags & SOCK_CLOEXEC);
}

SYSCALL(accept, int fd, void *address, unsigned *size)
{
    return answer_accept4(fd, address, size, 0);
}

SYSCALL(getsockname, int fd, void *address, unsigned *size)
{
    const struct socket *socket = socket_of_descriptor(fd);
    address_store(address, size, name_of(socket, &socket->local));
    return 0;
}

SYSCALL(getpeername, int fd, void *address, unsigned *size)
{
    const struct socket *socket = socket_of_descriptor(fd);
    if (socket->state != SOCKET_CONNECTED && socket->domain != AF_NETLINK)
        return -ENOTCONN;
    address_store(address, size, peer_name(socket));
    return 0;
}

SYSCALL(shutdown, int fd, unsigned how)
{
    struct socket *socket = socket_of_descriptor(fd);
    if (how > SHUT_RDWR || !socket->family->shutdown)
        return how > SHUT_RDWR ? -EINVAL : -EOPNOTSUPP;
    socket_wake(socket);
    if (how != SHUT_RD && socket_stream(socket))
        stream_shut(socket_stream(socket));
    return socket->family->shutdown(socket, how + 1);
}

SYSCALL(setsockopt, int fd, int level, int name, const void *value, unsigned size)
{
    return options_set(socket_of_descriptor(fd), level, name, value, size);
}

SYSCALL(getsockopt, int fd, int level, int name, void *value, unsigned *size)
{
    return options_get(socket_of_descriptor(fd), level, name, value, size);
}
