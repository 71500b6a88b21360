/* Comparing addresses, and handing out ports. */
#include "model/net/ports.h"

#include "model/net/options.h"

#define IPV4_OFFSET 12
#define SHORTEST_IPV6_ADDRESS 24
#define FIRST_EPHEMERAL 49152
#define EPHEMERAL_COUNT 11848

static const struct in6_addr any_ipv4 = {{{[10] = 0xff, 0xff}}};
static const struct in6_addr loopback_ipv4 = {{{[10] = 0xff, 0xff, 127, 0, 0, 1}}};
static const struct in6_addr any_ipv6, loopback_ipv6 = {{{[15] = 1}}};

static bool is_host(struct endpoint endpoint, struct in6_addr host)
{
    return !memcmp(&endpoint.host, &host, sizeof host);
}

struct endpoint endpoint_of(const struct address *address)
{
    const struct sockaddr_in *four = (const void *)address->bytes;
    struct endpoint endpoint = {any_ipv4, four->sin_port};
    if (address_family(address) == AF_INET6)
        endpoint.host = ((const struct sockaddr_in6 *)four)->sin6_addr;
    else
        memcpy(endpoint.host.s6_addr + IPV4_OFFSET, &four->sin_addr, sizeof four->sin_addr);
    return endpoint;
}

struct address endpoint_address(struct endpoint endpoint, int domain)
{
    struct address address = {sizeof(struct sockaddr_in), {domain}};
    struct sockaddr_in *four = (void *)address.bytes;
    four->sin_port = endpoint.port;
    if (domain == AF_INET6) {
        address.size = sizeof(struct sockaddr_in6);
        ((struct sockaddr_in6 *)four)->sin6_addr = endpoint.host;
    } else {
        memcpy(&four->sin_addr, endpoint.host.s6_addr + IPV4_OFFSET, sizeof four->sin_addr);
    }
    return address;
}

struct endpoint endpoint_checked(const struct socket *socket, const struct address *address)
{
    int family = address_family(address);
    bool may_be_ipv4 =
        socket->domain == AF_INET || (socket->type == SOCK_DGRAM && family == AF_INET);
    if (address->size < (may_be_ipv4 ? sizeof(struct sockaddr_in) : SHORTEST_IPV6_ADDRESS))
        kernel_fail(-EINVAL);
    if (family != (may_be_ipv4 ? AF_INET : AF_INET6))
        kernel_fail(-EAFNOSUPPORT);
    return endpoint_of(address);
}

bool endpoint_is_ipv4(struct endpoint endpoint)
{
    return !memcmp(&endpoint.host, &any_ipv4, IPV4_OFFSET);
}

bool endpoint_is_any(struct endpoint endpoint)
{
    return is_host(endpoint, any_ipv4) || is_host(endpoint, any_ipv6);
}

bool endpoint_is_local(struct endpoint endpoint)
{
    if (endpoint_is_any(endpoint) || is_host(endpoint, loopback_ipv6) ||
        !memcmp(&endpoint.host, &loopback_ipv4, IPV4_OFFSET + 1))
        return true;
    FOR_EACH_NODE(i) {
        const struct address *local = &plan->nodes[i].local;
        bool is_internet = address_family(local) == AF_INET || address_family(local) == AF_INET6;
        if (is_internet && is_host(endpoint_of(local), endpoint.host))
            return true;
    }
    return false;
}

struct endpoint endpoint_as_destination(struct endpoint endpoint)
{
    if (endpoint_is_any(endpoint))
        endpoint.host = endpoint_is_ipv4(endpoint) ? loopback_ipv4 : loopback_ipv6;
    return endpoint;
}

/* Whether a socket that is bound to the one address gets what is sent to the other. */
static bool covers(const struct socket *socket, struct endpoint bound, struct endpoint other)
{
    if (is_host(bound, any_ipv6))
        return !endpoint_is_ipv4(other) || !socket_option(socket, SOL_IPV6, IPV6_V6ONLY);
    return is_host(bound, any_ipv4) ? endpoint_is_ipv4(other) : is_host(bound, other.host);
}

static bool has_port(const struct socket *socket, int type, uint16_t port)
{
    return (socket->domain == AF_INET || socket->domain == AF_INET6) && socket->type == type &&
           socket->local.size && endpoint_of(&socket->local).port == port;
}

static bool both_have(const struct socket *a, const struct socket *b, int option)
{
    return socket_option(a, SOL_SOCKET, option) && socket_option(b, SOL_SOCKET, option);
}

bool ports_are_in_use(const struct socket *socket, struct endpoint endpoint)
{
    for (const struct socket *other = kernel.sockets; other; other = other->next) {
        if (other == socket || !has_port(other, socket->type, endpoint.port))
            continue;
        struct endpoint taken = endpoint_of(&other->local);
        bool may_share =
            both_have(socket, other, SO_REUSEPORT) ||
            (both_have(socket, other, SO_REUSEADDR) && other->state != SOCKET_LISTENING);
        if (!may_share && (covers(other, taken, endpoint) || covers(socket, endpoint, taken)))
            return true;
    }
    return false;
}

static bool is_unused(int type, uint16_t port)
{
    for (const struct socket *other = kernel.sockets; other; other = other->next)
        if (has_port(other, type, port))
            return false;
    return port;
}

long ports_bind(struct socket *socket, struct endpoint endpoint)
{
    const struct node *node = socket->file->node;
    if (endpoint.port && ports_are_in_use(socket, endpoint))
        return -EADDRINUSE;
    /* The kernel's choice is known if the recorded socket left it to the kernel too. */
    bool was_chosen =
        node && node->local.size && !(node->bound.size && endpoint_of(&node->bound).port);
    uint16_t port = endpoint.port ?: was_chosen ? endpoint_of(&node->local).port : 0;
    for (int tries = 0; !endpoint.port && !is_unused(socket->type, port); tries++) {
        must(tries < EPHEMERAL_COUNT ? 0 : -EADDRINUSE);
        port = __builtin_bswap16(FIRST_EPHEMERAL + kernel.last_port++ % EPHEMERAL_COUNT);
    }
    endpoint.port = port;
    socket->local = endpoint_address(endpoint, socket->domain);
    return 0;
}

struct socket *ports_receiver(int type, struct endpoint from, struct endpoint to)
{
    struct socket *best = NULL;
    for (struct socket *other = kernel.sockets; other; other = other->next) {
        if (!has_port(other, type, to.port) || !covers(other, endpoint_of(&other->local), to))
            continue;
        struct endpoint remote = endpoint_of(&other->remote);
        bool listens = type == SOCK_STREAM
                           ? other->state == SOCKET_LISTENING
                           : other->state != SOCKET_CONNECTED ||
                                 (remote.port == from.port && is_host(remote, from.host));
        if (listens && (!best || endpoint_is_any(endpoint_of(&best->local))))
            best = other;
    }
    return best && endpoint_is_local(to) ? best : NULL;
}
