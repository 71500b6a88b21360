/* Sockets whose peers are in the recording. */
#include "model/net/outside.h"

#include "model/fs/replies.h"
#include "model/fs/stream.h"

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
    if (file->node && !node_has(file->node, NODE_OWN) &&
        !(file->stream && file->stream->node == file->node))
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

/* Where the first datagram of an unconnected socket went, or where a connected one leads. */
static const struct address *peer_of(const struct node *node)
{
    return node->dialogue->transactions[node->dialogue->first_own].destination ?: &node->connected;
}

/* A peer that answers takes more connections than were recorded. */
static bool connect_again(struct socket *socket, const struct address *address)
{
    FOR_EACH_NODE(i) {
        const struct node *node = &plan->nodes[i];
        if (node->maker != SYS_socket || (int)node->type != socket->type || !node->dialogue ||
            !address_is_same(address, peer_of(node)))
            continue;
        struct stream *stream = replies_connect_again(node);
        if (stream)
            socket->file->node = node, socket->file->stream = stream;
        return stream;
    }
    return false;
}

static bool is_open(const struct node *node)
{
    const struct socket *socket = kernel.sockets;
    while (socket && !(socket->file && socket->file->node == node))
        socket = socket->next;
    return socket;
}

/* Two open netlink sockets cannot have the same address. */
struct stream *outside_ask_kernel_again(int type, int protocol)
{
    FOR_EACH_NODE(i) {
        const struct node *node = &plan->nodes[i];
        if (node->dialogue && node->domain == AF_NETLINK && (int)node->type == type &&
            (int)node->protocol == protocol && !is_open(node))
            return replies_connect_again(node);
    }
    return NULL;
}

bool outside_has_peer(struct socket *socket, const struct address *address)
{
    if (!identify(socket, address, offsetof(struct node, connected)))
        return connect_again(socket, address);
    return !node_has(socket->file->node, NODE_OWN);
}

void outside_attach_for(struct socket *socket, const struct address *destination)
{
    if (socket->file->node || !connect_again(socket, destination))
        outside_attach(socket);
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
    long result = transfer_discard(transfer, socket->file->console);
    const struct address *to = transfer->envelope ? &transfer->envelope->address : NULL;
    if (socket_stream(socket))
        stream_send(socket_stream(socket), transfer, to && to->size ? to : NULL);
    return result;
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
