/* Sockets whose peers are in the recording. */
#include "model/net/outside.h"

#include <netinet/in.h>
#include <sys/un.h>

#include "model/fs/stream.h"

bool address_is_same(const struct address *a, const struct address *b)
{
    const struct sockaddr_un *path = (const void *)a->bytes;
    if (!a->size || !b->size || address_family(a) != address_family(b))
        return false;
    /* Programs leave the padding of these unset. */
    if (path->sun_family == AF_INET)
        return !memcmp(a->bytes, b->bytes, offsetof(struct sockaddr_in, sin_zero));
    if (path->sun_family == AF_UNIX && path->sun_path[0])
        return !strncmp(path->sun_path, (const char *)b->bytes + 2, sizeof path->sun_path);
    return a->size == b->size && !memcmp(a->bytes, b->bytes, a->size);
}

static struct node_state *state_of(const struct node *node)
{
    return node_state(node - plan->nodes);
}

/* Takes the socket for a recorded one that has this address in the given field, if there is one. */
static bool identify(struct socket *socket, const struct address *address, size_t field)
{
    const struct node *old = socket->file->node;
    if (old && address_is_same(address, (const void *)old + field))
        return true;
    if (socket->is_bound)
        return false;
    FOR_EACH_NODE(i) {
        const struct node *node = &plan->nodes[i];
        if (node->maker != SYS_socket || (int)node->type != socket->type ||
            kernel.nodes[i].is_claimed || !address_is_same(address, (const void *)node + field))
            continue;
        if (old)
            state_of(old)->is_claimed = false;
        socket->file->node = node;
        return kernel.nodes[i].is_claimed = true;
    }
    return false;
}

void outside_attach(struct socket *socket)
{
    struct file *file = socket->file;
    if (file->node && !node_has(file->node, NODE_OWN))
        file->stream = stream_of(file->node);
}

const struct node *outside_bind(struct socket *socket, const struct address *address)
{
    /* A socket bound to some other port, picked at random perhaps, still gets the same traffic. */
    identify(socket, address, offsetof(struct node, bound));
    if (!socket_has_connections(socket))
        outside_attach(socket);
    return socket->file->node;
}

bool outside_has_peer(struct socket *socket, const struct address *address)
{
    return identify(socket, address, offsetof(struct node, connected)) &&
           !node_has(socket->file->node, NODE_OWN);
}

long outside_connect(struct socket *socket, const struct address *address)
{
    const struct node *node = socket->file->node;
    long result = node->connect_result;
    if (result && result != -EINPROGRESS)
        return result;
    outside_attach(socket);
    socket->state = SOCKET_CONNECTED;
    socket->local = node->local;
    socket->remote = node->remote.size ? node->remote : *address;
    socket->is_connecting = result && socket->file->flags & O_NONBLOCK;
    return socket->is_connecting ? result : 0;
}

long outside_send(struct socket *socket, const struct transfer *transfer)
{
    const struct ancillary *passed = transfer->envelope ? &transfer->envelope->ancillary : NULL;
    for (uint32_t i = 0; passed && i < passed->file_count; i++)
        if (passed->files[i]->operations->share)
            passed->files[i]->operations->share(passed->files[i]);
    if (socket_stream(socket))
        socket_stream(socket)->bytes_sent += transfer->size;
    return transfer_discard(transfer, socket->file->console);
}

static long bind_recorded(struct socket *socket, const struct address *address)
{
    const struct node *node = outside_bind(socket, address);
    socket->local = node && node->local.size ? node->local : *address;
    return 0;
}

static long connect_recorded(struct socket *socket, const struct address *address)
{
    return outside_has_peer(socket, address) ? outside_connect(socket, address) : INCONCLUSIVE;
}

static long listen_recorded(struct socket *socket)
{
    return node_has(socket->file->node, NODE_LISTENS) ? 0 : INCONCLUSIVE;
}

static long send_recorded(struct socket *socket, struct transfer *transfer)
{
    outside_attach(socket);
    return outside_send(socket, transfer);
}

const struct family recorded_family = {.bind = bind_recorded,
                                       .connect = connect_recorded,
                                       .listen = listen_recorded,
                                       .send = send_recorded};
