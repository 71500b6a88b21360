/* Between the program's own sockets everything arrives at once, as it does over loopback. */
#include "model/net/inet.h"

#include "model/answers.h"
#include "model/net/data.h"
#include "model/net/options.h"
#include "model/net/outside.h"
#include "model/net/ports.h"
#include "model/proc/credentials.h"

#define PRIVILEGED_PORTS 1024
#define LARGEST_IPV4_DATAGRAM 65507
#define LARGEST_IPV6_DATAGRAM 65527
#define FIRST_MULTICAST 224
#define DATAGRAM_OVERHEAD 768

static bool is_for_many(struct endpoint endpoint)
{
    const uint8_t *host = endpoint.host.s6_addr;
    return endpoint_is_ipv4(endpoint) ? host[12] >= FIRST_MULTICAST : host[0] == 0xff;
}

static long bind_inet(struct socket *socket, const struct address *address)
{
    struct endpoint endpoint = endpoint_checked(socket, address);
    if (address_family(address) != socket->domain || socket->local.size)
        return -EINVAL;
    const struct node *node = outside_bind(socket, address);
    if (!node || !address_is_same(&node->bound, address)) {
        if (!endpoint_is_local(endpoint) && !is_for_many(endpoint) &&
            !socket_option(socket, SOL_IP, IP_FREEBIND))
            return -EADDRNOTAVAIL;
        if (endpoint.port && __builtin_bswap16(endpoint.port) < PRIVILEGED_PORTS &&
            !capable(CAP_NET_BIND_SERVICE))
            return -EACCES;
    }
    return ports_bind(socket, endpoint);
}

static struct endpoint bind_to_any(struct socket *socket)
{
    if (!socket->local.size)
        must(ports_bind(socket,
                        endpoint_of(&(struct address){sizeof(sa_family_t), {socket->domain}})));
    return endpoint_of(&socket->local);
}

/* The address from which the socket sends to this one. */
static struct endpoint source_for(struct socket *socket, struct endpoint destination)
{
    struct endpoint source = bind_to_any(socket);
    if (!endpoint_is_any(source))
        return source;
    source.host = destination.host;
    if (endpoint_is_ipv4(source) && (source.host.s6_addr[12] == 127 || !endpoint_is_local(source)))
        source.host.s6_addr32[3] = __builtin_bswap32(INADDR_LOOPBACK);
    else if (!endpoint_is_local(source))
        source.host = (struct in6_addr)IN6ADDR_LOOPBACK_INIT;
    return source;
}

static void reset(struct socket *socket, int error)
{
    socket->state = SOCKET_UNCONNECTED;
    socket->shut = SHUT_BOTH;
    socket->error = error;
    socket->peer = NULL;
    socket_wake(socket);
}

/* Whether the recorded connect, which did not wait, turned out to be refused. */
static bool was_refused(const struct socket *socket)
{
    FOR_EACH_ANSWER(answer, SYS_getsockopt) {
        const struct event *event = answer->event;
        struct bytes value = event_part(event, 3);
        if (&plan->nodes[answer->node] == socket->file->node && (int)event->args[1] == SOL_SOCKET &&
            (int)event->args[2] == SO_ERROR && value.size == sizeof(int))
            return *(const int *)value.data == ECONNREFUSED;
    }
    return false;
}

static long connect_tcp(struct socket *socket, const struct address *address)
{
    if (address->size >= sizeof(sa_family_t) && address_family(address) == AF_UNSPEC)
        return INCONCLUSIVE;
    if (socket->is_connecting) {
        socket->is_connecting = false;
        socket->shut = socket->state == SOCKET_CONNECTED ? socket->shut : 0;
        return socket->state == SOCKET_CONNECTED ? 0 : socket_take_error(socket) ?: -ECONNABORTED;
    }
    if (socket->state != SOCKET_UNCONNECTED || socket->remote.size)
        return -EISCONN;
    struct endpoint to = endpoint_as_destination(endpoint_checked(socket, address));
    if (outside_has_peer(socket, address) && !(endpoint_is_local(to) && was_refused(socket)))
        return outside_connect(socket, address);
    struct endpoint from = source_for(socket, to);
    struct socket *listener = ports_receiver(SOCK_STREAM, from, to);
    bool waits = !(socket->file->flags & O_NONBLOCK);
    /* A listener whose queue is full drops the request, and the client asks again. */
    if (listener && socket_backlog_is_full(listener))
        return waits ? BLOCKED : INCONCLUSIVE;
    if (listener) {
        struct socket *server = socket_connect_to(socket, listener);
        socket->local = endpoint_address(from, socket->domain);
        socket->remote = endpoint_address(to, socket->domain);
        server->local = endpoint_address(to, server->domain);
        server->remote = endpoint_address(from, server->domain);
    } else if (waits) {
        socket->local.size *= socket->is_bound;
        return -ECONNREFUSED;
    } else {
        reset(socket, ECONNREFUSED);
    }
    socket->is_connecting = !waits;
    return waits ? 0 : -EINPROGRESS;
}

static long listen_tcp(struct socket *socket)
{
    if (socket->remote.size || socket->is_connecting)
        return -EINVAL;
    socket->shut = 0;
    bool is_first = socket->state != SOCKET_LISTENING;
    return is_first && ports_are_in_use(socket, bind_to_any(socket)) ? -EADDRINUSE : 0;
}

static void send_end(struct socket *socket)
{
    struct socket *peer = socket->peer;
    if (!peer)
        return;
    peer->shut |= SHUT_READING;
    peer->has_ended = true;
    socket_wake(peer);
}

static long shut_tcp(struct socket *socket, int shut)
{
    if (socket->state == SOCKET_UNCONNECTED || (socket->has_ended && socket->shut & SHUT_WRITING))
        return -ENOTCONN;
    if (socket->state == SOCKET_LISTENING && shut & SHUT_READING) {
        for (; socket->pending; socket->pending = socket->pending->next_pending)
            socket_release(socket->pending);
        socket->state = SOCKET_UNCONNECTED;
        socket->file->stream = NULL;
    } else if (socket->state == SOCKET_CONNECTED) {
        socket->shut |= shut;
        if (shut & SHUT_WRITING)
            send_end(socket);
    }
    return 0;
}

static long send_tcp(struct socket *socket, struct transfer *transfer)
{
    if (transfer->flags & (MSG_OOB | MSG_FASTOPEN) && !socket_stream(socket))
        return INCONCLUSIVE;
    if (socket->error || socket->shut & SHUT_WRITING || socket->state != SOCKET_CONNECTED) {
        if (current_task->wait.done)
            return current_task->wait.done;
        long error = socket_take_error(socket);
        return error && error != -EPIPE ? error : socket_broken_pipe(transfer->flags);
    }
    if (socket_stream(socket))
        return outside_send(socket, transfer);
    if (socket->peer)
        return data_send_bytes(socket, transfer);
    /* A peer that has closed answers with a reset, which only the next call sees. */
    if (transfer->size)
        reset(socket, EPIPE);
    return transfer->size;
}

static long nothing_tcp(struct socket *socket, bool waits)
{
    (void)waits;
    if (socket->has_ended)
        return 0;
    return socket_take_error(socket)
               ?: socket->shut & SHUT_READING     ? 0
              : socket->state == SOCKET_CONNECTED ? -EAGAIN
                                                  : -ENOTCONN;
}

static uint32_t poll_tcp(const struct socket *socket)
{
    if (socket->state != SOCKET_CONNECTED)
        return socket->state == SOCKET_LISTENING ? 0 : WRITABLE | POLLHUP;
    return socket->shut & SHUT_WRITING || data_is_writable(socket) ? WRITABLE : 0;
}

static void release_tcp(struct socket *socket)
{
    struct linger linger = socket_linger(socket);
    if (socket->peer &&
        (socket->queue.first || !socket->file || (linger.l_onoff && !linger.l_linger)))
        reset(socket->peer, socket->peer->has_ended ? EPIPE : ECONNRESET);
    else
        send_end(socket);
}

const struct family tcp_family = {bind_inet, connect_tcp, listen_tcp, shut_tcp,
                                  send_tcp,  nothing_tcp, poll_tcp,   release_tcp};

static struct endpoint destination_of(const struct socket *socket, const struct address *address)
{
    struct endpoint to = endpoint_as_destination(endpoint_checked(socket, address));
    if (endpoint_is_ipv4(to) && to.host.s6_addr32[3] == INADDR_BROADCAST &&
        !socket_option(socket, SOL_SOCKET, SO_BROADCAST))
        kernel_fail(-EACCES);
    return to;
}

static long connect_udp(struct socket *socket, const struct address *address)
{
    if (address->size >= sizeof(sa_family_t) && address_family(address) == AF_UNSPEC) {
        socket->state = SOCKET_UNCONNECTED;
        socket->remote.size = 0;
        socket->local.size *= socket->is_bound;
        return 0;
    }
    struct endpoint to = destination_of(socket, address);
    if (outside_has_peer(socket, address))
        return outside_connect(socket, address);
    socket->local = endpoint_address(source_for(socket, to), socket->domain);
    socket->remote = endpoint_address(to, socket->domain);
    socket->state = SOCKET_CONNECTED;
    return 0;
}

static long shut_udp(struct socket *socket, int shut)
{
    socket->shut |= shut;
    return socket->state == SOCKET_CONNECTED ? 0 : -ENOTCONN;
}

static void deliver(struct socket *socket, struct socket *receiver, const struct transfer *transfer,
                    struct endpoint from, struct endpoint to)
{
    struct ancillary ancillary = data_ancillary(socket, transfer);
    int level = endpoint_is_ipv4(to) ? SOL_IP : SOL_IPV6;
    ancillary.sender = endpoint_address(from, receiver->domain);
    ancillary.destination = endpoint_address(to, receiver->domain);
    if (ancillary.hop_limit < 0)
        ancillary.hop_limit =
            socket_option(socket, level, level == SOL_IP ? IP_TTL : IPV6_UNICAST_HOPS);
    if (ancillary.traffic_class < 0)
        ancillary.traffic_class =
            socket_option(socket, level, level == SOL_IP ? IP_TOS : IPV6_TCLASS);
    if (receiver->queue.bytes + receiver->queue.count * DATAGRAM_OVERHEAD <
        (size_t)socket_option(receiver, SOL_SOCKET, SO_RCVBUF))
        data_send_packet(receiver, transfer, ancillary);
}

static long send_udp(struct socket *socket, struct transfer *transfer)
{
    bool is_addressed = transfer->envelope && transfer->envelope->address.size;
    if (transfer->flags & (MSG_OOB | MSG_MORE))
        return transfer->flags & MSG_OOB ? -EOPNOTSUPP : INCONCLUSIVE;
    if (!is_addressed && socket->state != SOCKET_CONNECTED)
        return -EDESTADDRREQ;
    struct endpoint to = is_addressed ? destination_of(socket, &transfer->envelope->address)
                                      : endpoint_of(&socket->remote);
    if (is_addressed && !to.port)
        return -EINVAL;
    if (transfer->size > (endpoint_is_ipv4(to) ? LARGEST_IPV4_DATAGRAM : LARGEST_IPV6_DATAGRAM))
        return -EMSGSIZE;
    must(socket_take_error(socket) ?: socket->shut & SHUT_WRITING ? -EPIPE : 0);
    struct endpoint from = source_for(socket, to);
    struct socket *receiver = ports_receiver(SOCK_DGRAM, from, to);
    if (receiver) {
        deliver(socket, receiver, transfer, from, to);
        return transfer->size;
    }
    if (socket->state != SOCKET_CONNECTED)
        outside_attach_for(socket, &transfer->envelope->address);
    else if (!socket_stream(socket) && endpoint_is_local(to))
        socket->error = ECONNREFUSED, socket_wake(socket);
    return outside_send(socket, transfer);
}

static long nothing_udp(struct socket *socket, bool waits)
{
    return socket_take_error(socket) ?: waits && socket->shut & SHUT_READING ? 0 : -EAGAIN;
}

static uint32_t poll_udp(const struct socket *socket)
{
    (void)socket;
    return WRITABLE | POLLWRBAND;
}

const struct family udp_family = {bind_inet, connect_udp, NULL,     shut_udp,
                                  send_udp,  nothing_udp, poll_udp, NULL};
