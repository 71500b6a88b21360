/* Sockets. A new socket is matched to the next recorded one of its kind, until bind or connect
 * shows that it is a different one. Peers that are not in the recording do not exist. */
#include "model/net/sockets.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "model/recall.h"
#include "model/sched/wait.h"
#include "model/net/streams.h"
#include "model/fs/transfer.h"

#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

struct description *socket_description(int fd)
{
    struct description *description = descriptor(fd);
    if (!S_ISSOCK(description->object->mode))
        model_fail(-ENOTSOCK);
    return description;
}

static struct object *new_socket(int domain, int type, int protocol)
{
    struct object *object = object_new(NODE_SOCKET, S_IFSOCK | 0777);
    object->socket.domain = domain;
    object->socket.type = type;
    object->socket.protocol = protocol;
    return object;
}

/* A kernel may lack any address family, so one that the recording never used is unsupported. */
static bool was_used(uint32_t domain)
{
    for (uint32_t i = 0; i < model.world->node_count; i++)
        if (model.world->nodes[i].kind == NODE_SOCKET && model.world->nodes[i].domain == domain)
            return true;
    return false;
}

static long answer_socket(const struct call *call)
{
    int domain = call->args[0], type = call->args[1] & ~SOCKET_FLAGS, protocol = call->args[2];
    struct object *object = object_claim(SYS_socket, domain, type, protocol);
    long refusal = object ? UNANSWERABLE : recall(call);
    if (refusal != UNANSWERABLE)
        return refusal;
    /* In other families the peer is the kernel, and the recording does not hold its replies. */
    if (!object && domain != AF_UNIX && domain != AF_INET && domain != AF_INET6)
        return was_used(domain) ? UNANSWERABLE : -EAFNOSUPPORT;
    return descriptor_open(object ?: new_socket(domain, type, protocol),
                           O_RDWR | (call->args[1] & SOCKET_FLAGS));
}

static bool same_address(const struct address *a, const struct address *b)
{
    const struct sockaddr_un *path = (const void *)a->bytes;
    if (!a->size || !b->size || memcmp(a->bytes, b->bytes, sizeof(sa_family_t)))
        return false;
    /* Programs leave the padding of these unset. */
    if (path->sun_family == AF_INET)
        return !memcmp(a->bytes, b->bytes, offsetof(struct sockaddr_in, sin_zero));
    if (path->sun_family == AF_UNIX && path->sun_path[0])
        return !strncmp(path->sun_path, (const char *)b->bytes + 2, sizeof path->sun_path);
    return a->size == b->size && !memcmp(a->bytes, b->bytes, a->size);
}

static struct address *fetch_address(const struct call *call)
{
    uint32_t size = call->args[2];
    if (size < sizeof(sa_family_t) || size > sizeof(struct sockaddr_storage))
        model_fail(-EINVAL);
    struct address *address = model_allocate(sizeof *address);
    fetch(address->bytes, call->args[1], address->size = size);
    return address;
}

/* Points the description at a recorded socket that used this address, if there is one. */
static bool identify(struct description *description, const struct address *address, size_t field)
{
    struct object *old = description->object;
    if (old->node && same_address(address, (const void *)old->node + field))
        return true;
    for (uint32_t i = 0; i < model.world->node_count && !old->socket.local; i++) {
        const struct node *node = &model.world->nodes[i];
        if (node->maker != SYS_socket || (int)node->type != old->socket.type ||
            !same_address(address, (const void *)node + field) || object_of_node(i)->is_claimed)
            continue;
        old->open_count--;
        old->is_claimed = false;
        description->object = object_of_node(i);
        description->object->open_count++;
        return description->object->is_claimed = true;
    }
    return false;
}

static long answer_bind(const struct call *call)
{
    struct description *description = socket_description(call->args[0]);
    struct address *address = fetch_address(call);
    if (description->object->kind != NODE_SOCKET || description->object->socket.local)
        return -EINVAL;
    /* A socket bound to some other port, picked at random perhaps, still gets the same traffic. */
    if (!model.following && identify(description, address, offsetof(struct node, bound)) &&
        description->object->node->bind_result)
        return description->object->node->bind_result;
    description->object->socket.local = address;
    return 0;
}

static long answer_connect(const struct call *call)
{
    struct description *description = socket_description(call->args[0]);
    struct address *address = fetch_address(call);
    struct object *object = description->object;
    if (object->kind != NODE_SOCKET ||
        (object->socket.is_connected && stream_is_connection(object)))
        return -EISCONN;
    bool is_known =
        model.following || identify(description, address, offsetof(struct node, connected));
    if (!is_known && object->socket.domain == AF_UNIX)
        return address->bytes[2] ? -ENOENT : -ECONNREFUSED;
    if (!is_known && stream_is_connection(object))
        return -ECONNREFUSED;
    object = description->object;
    long result = is_known && !model.following ? object->node->connect_result : 0;
    if (result && result != -EINPROGRESS)
        return result;
    object->socket.is_connected = true;
    object->socket.remote = address;
    return description->flags & O_NONBLOCK ? result : 0;
}

static long answer_listen(const struct call *call)
{
    struct object *object = socket_description(call->args[0])->object;
    if (object->kind != NODE_SOCKET || object->socket.is_connected)
        return -EINVAL;
    if (!stream_is_connection(object))
        return -EOPNOTSUPP;
    object->socket.listens = true;
    return 0;
}

void socket_store_address(uint64_t to, uint64_t size_address, struct bytes address)
{
    uint32_t room, size = address.size;
    FETCH(room, size_address);
    if ((int)room < 0)
        model_fail(-EINVAL);
    store(to, address.data, MIN(room, size));
    STORE(size_address, size);
}

static struct bytes address_bytes(const struct address *address)
{
    return (struct bytes){address->bytes, address->size};
}

static long answer_accept(const struct call *call)
{
    struct description *description = socket_description(call->args[0]);
    struct object *listener = description->object;
    if (model.following)
        return listener->next_message++;
    if (listener->kind != NODE_SOCKET || !listener->socket.listens)
        return -EINVAL;
    const struct message *message = stream_peek(listener);
    if (!message)
        return io_would_block(description, 0);
    if (!object_has_flag(listener, NODE_LISTENS))
        return UNANSWERABLE;
    struct object *connection = object_of_node(message->value);
    listener->next_message++;
    model.stalls = 0;
    if (call->args[1])
        socket_store_address(call->args[1], call->args[2],
                             address_bytes(&connection->node->remote));
    return descriptor_open(connection, O_RDWR | (call->number == SYS_accept4 ? call->args[3] : 0));
}

static long answer_name(const struct call *call)
{
    const struct object *object = socket_description(call->args[0])->object;
    bool of_peer = call->number == SYS_getpeername, is_pair = object->kind != NODE_SOCKET;
    int domain = is_pair ? AF_UNIX : object->socket.domain;
    struct address unnamed = {domain == AF_INET    ? sizeof(struct sockaddr_in)
                              : domain == AF_INET6 ? sizeof(struct sockaddr_in6)
                                                   : sizeof(sa_family_t),
                              {domain}};
    if (of_peer && !is_pair && !object->socket.is_connected)
        return -ENOTCONN;
    const struct address *address = is_pair   ? NULL
                                    : of_peer ? object->socket.remote
                                              : object->socket.local;
    const struct address *recorded = !object->node ? NULL
                                     : of_peer     ? &object->node->remote
                                                   : &object->node->local;
    if (recorded && recorded->size && !(of_peer && address))
        address = recorded;
    socket_store_address(call->args[1], call->args[2], address_bytes(address ?: &unnamed));
    return 0;
}

static long answer_shutdown(const struct call *call)
{
    struct object *object = socket_description(call->args[0])->object;
    uint32_t how = call->args[1];
    if (how > SHUT_RDWR)
        return -EINVAL;
    if (object->kind == NODE_SOCKET && !object->socket.is_connected && !object->socket.listens)
        return -ENOTCONN;
    if (how != SHUT_RD)
        *(object->kind == NODE_SOCKET ? &object->socket.is_shut : &object->pipe.is_shut) = true;
    wait_wake_all();
    return 0;
}

static long answer_getsockopt(const struct call *call)
{
    const struct object *object = socket_description(call->args[0])->object;
    long result = recall(call);
    int option = (int)call->args[1] == SOL_SOCKET ? call->args[2] : 0, value = 0;
    if (result != UNANSWERABLE)
        return result;
    if (option == SO_TYPE && object->kind == NODE_SOCKET)
        value = object->socket.type;
    else if (option != SO_ERROR)
        return recall_from_any(call);
    socket_store_address(call->args[3], call->args[4],
                         (struct bytes){(uint8_t *)&value, sizeof value});
    return 0;
}

const struct answerer socket_calls[] = {
    {SYS_socket, answer_socket, NULL},
    {SYS_bind, answer_bind, answer_bind},
    {SYS_connect, answer_connect, answer_connect},
    {SYS_listen, answer_listen, answer_listen},
    {SYS_accept, answer_accept, answer_accept},
    {SYS_accept4, answer_accept, answer_accept},
    {SYS_getsockname, answer_name, NULL},
    {SYS_getpeername, answer_name, NULL},
    {SYS_shutdown, answer_shutdown, answer_shutdown},
    {SYS_getsockopt, answer_getsockopt, NULL},
    {0},
};
