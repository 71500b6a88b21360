/* A table of the options that the model knows, and each socket's list of those that are set. */
#include "model/net/options.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "model/proc/credentials.h"
#include "model/recall.h"
#include "model/sched/clock.h"
#include "model/sched/wait.h"

#define DEFAULT_BUFFER 212992
#define SMALLEST_SEND_BUFFER 4608
#define SMALLEST_RECEIVE_BUFFER 2304
#define DEFAULT_HOPS 64
#define LARGEST_VALUE 256

enum option_kind {
    FLAG,
    NUMBER,
    POSITIVE,
    BYTE,    /* -1 stands for the default */
    BUFFER,  /* the kernel doubles it */
    MACHINE, /* its default is the machine's */
    TIME,
    LINGER,
};

/* Lists are shared between a listener and its connections, so a new value goes in front. */
struct socket_option {
    struct socket_option *next;
    int level, name;
    unsigned size;
    uint8_t value[16] __attribute__((aligned(8)));
};

static const struct option {
    int level, name;
    enum option_kind kind;
    int initial;
} options[] = {
    {SOL_SOCKET, SO_REUSEADDR, FLAG, 0},
    {SOL_SOCKET, SO_REUSEPORT, FLAG, 0},
    {SOL_SOCKET, SO_KEEPALIVE, FLAG, 0},
    {SOL_SOCKET, SO_BROADCAST, FLAG, 0},
    {SOL_SOCKET, SO_DONTROUTE, FLAG, 0},
    {SOL_SOCKET, SO_OOBINLINE, FLAG, 0},
    {SOL_SOCKET, SO_DEBUG, FLAG, 0},
    {SOL_SOCKET, SO_PASSCRED, FLAG, 0},
    {SOL_SOCKET, SO_TIMESTAMP, FLAG, 0},
    {SOL_SOCKET, SO_TIMESTAMPNS, FLAG, 0},
    {SOL_SOCKET, SO_PRIORITY, NUMBER, 0},
    {SOL_SOCKET, SO_MARK, NUMBER, 0},
    {SOL_SOCKET, SO_RCVLOWAT, POSITIVE, 1},
    {SOL_SOCKET, SO_SNDBUF, BUFFER, DEFAULT_BUFFER},
    {SOL_SOCKET, SO_RCVBUF, BUFFER, DEFAULT_BUFFER},
    {SOL_SOCKET, SO_RCVTIMEO, TIME, 0},
    {SOL_SOCKET, SO_SNDTIMEO, TIME, 0},
    {SOL_SOCKET, SO_LINGER, LINGER, 0},
    {SOL_TCP, TCP_NODELAY, FLAG, 0},
    {SOL_TCP, TCP_CORK, FLAG, 0},
    {SOL_TCP, TCP_QUICKACK, FLAG, 1},
    {SOL_TCP, TCP_KEEPIDLE, POSITIVE, 7200},
    {SOL_TCP, TCP_KEEPINTVL, POSITIVE, 75},
    {SOL_TCP, TCP_KEEPCNT, POSITIVE, 9},
    {SOL_TCP, TCP_SYNCNT, POSITIVE, 6},
    {SOL_TCP, TCP_MAXSEG, MACHINE, 536},
    {SOL_TCP, TCP_USER_TIMEOUT, NUMBER, 0},
    {SOL_TCP, TCP_NOTSENT_LOWAT, NUMBER, 0},
    {SOL_TCP, TCP_FASTOPEN, NUMBER, 0},
    {SOL_TCP, TCP_DEFER_ACCEPT, MACHINE, 0},
    {SOL_IP, IP_TOS, BYTE, 0},
    {SOL_IP, IP_TTL, BYTE, DEFAULT_HOPS},
    {SOL_IP, IP_PKTINFO, FLAG, 0},
    {SOL_IP, IP_RECVTTL, FLAG, 0},
    {SOL_IP, IP_RECVTOS, FLAG, 0},
    {SOL_IP, IP_RECVERR, FLAG, 0},
    {SOL_IP, IP_FREEBIND, FLAG, 0},
    {SOL_IP, IP_BIND_ADDRESS_NO_PORT, FLAG, 0},
    {SOL_IP, IP_MTU_DISCOVER, NUMBER, IP_PMTUDISC_WANT},
    {SOL_IP, IP_MULTICAST_TTL, BYTE, 1},
    {SOL_IP, IP_MULTICAST_LOOP, FLAG, 1},
    {SOL_IPV6, IPV6_V6ONLY, FLAG, 0},
    {SOL_IPV6, IPV6_TCLASS, BYTE, 0},
    {SOL_IPV6, IPV6_UNICAST_HOPS, BYTE, DEFAULT_HOPS},
    {SOL_IPV6, IPV6_RECVPKTINFO, FLAG, 0},
    {SOL_IPV6, IPV6_RECVHOPLIMIT, FLAG, 0},
    {SOL_IPV6, IPV6_RECVTCLASS, FLAG, 0},
    {SOL_IPV6, IPV6_RECVERR, FLAG, 0},
    {SOL_IPV6, IPV6_MTU_DISCOVER, NUMBER, IPV6_PMTUDISC_WANT},
    {SOL_IPV6, IPV6_MULTICAST_HOPS, BYTE, 1},
    {SOL_IPV6, IPV6_MULTICAST_LOOP, FLAG, 1},
};

static const struct option *option_named(int level, int name)
{
    for (size_t i = 0; i < COUNT(options); i++)
        if (options[i].level == level && options[i].name == name)
            return &options[i];
    return NULL;
}

static const struct socket_option *setting(const struct socket *socket, int level, int name)
{
    const struct socket_option *set = socket->options;
    while (set && (set->level != level || set->name != name))
        set = set->next;
    return set;
}

int socket_option(const struct socket *socket, int level, int name)
{
    const struct socket_option *set = setting(socket, level, name);
    return set ? *(const int *)set->value : option_named(level, name)->initial;
}

uint64_t socket_timeout(const struct socket *socket, int name)
{
    const struct socket_option *set = setting(socket, SOL_SOCKET, name);
    return (set ? clock_from_timeval(*(const struct timeval *)set->value) : 0) ?: FOREVER;
}

struct linger socket_linger(const struct socket *socket)
{
    const struct socket_option *set = setting(socket, SOL_SOCKET, SO_LINGER);
    return set ? *(const struct linger *)set->value : (struct linger){0};
}

bool options_depend_on_machine(int level, int name)
{
    const struct option *option = option_named(level, name);
    return !option || option->kind == BUFFER || option->kind == MACHINE || option->kind == TIME;
}

static bool is_internet(const struct socket *socket)
{
    return socket->domain == AF_INET || socket->domain == AF_INET6;
}

/* The error for an option of a protocol that the socket does not speak, or 0. */
static long check_level(const struct socket *socket, int level, bool sets)
{
    if (level == SOL_SOCKET || (!is_internet(socket) && socket->domain != AF_UNIX))
        return 0;
    bool is_foreign = (level == SOL_TCP && socket->type != SOCK_STREAM) ||
                      (level == SOL_IPV6 && socket->domain != AF_INET6) || level > SOL_IRDA ||
                      level < 0;
    if (socket->domain == AF_UNIX || (is_foreign && !sets && socket->domain == AF_INET))
        return -EOPNOTSUPP;
    return is_foreign ? -ENOPROTOOPT : 0;
}

static int checked_number(const struct option *option, int value)
{
    switch (option->kind) {
    case FLAG:
        return value != 0;
    case POSITIVE:
        return option->level == SOL_SOCKET ? MAX(value, 1) : must(value > 0 ? value : -EINVAL);
    case BYTE:
        return value == -1 ? option->initial : must(value >= 0 && value < 256 ? value : -EINVAL);
    case BUFFER:
        return MAX(2 * (int)MIN((unsigned)value, DEFAULT_BUFFER),
                   option->name == SO_SNDBUF ? SMALLEST_SEND_BUFFER : SMALLEST_RECEIVE_BUFFER);
    default:
        return value;
    }
}

static unsigned size_of(const struct option *option)
{
    return option->kind == TIME     ? sizeof(struct timeval)
           : option->kind == LINGER ? sizeof(struct linger)
                                    : sizeof(int);
}

/* An option that the model does not know may be set as it was recorded, on any socket. */
static long recall_on_any(void)
{
    long recorded = recall();
    return recorded == INCONCLUSIVE ? recall_from_any() : recorded;
}

long options_set(struct socket *socket, int level, int name, const void *value, unsigned size)
{
    must((int)size < 0 ? -EINVAL : check_level(socket, level, true));
    if (level == SOL_SOCKET &&
        (name == SO_TYPE || name == SO_ERROR || name == SO_DOMAIN || name == SO_PROTOCOL ||
         name == SO_SNDLOWAT || name >= LARGEST_VALUE || name < 0))
        return -ENOPROTOOPT;
    const struct option *option = option_named(level, name);
    if (!option)
        return recall_on_any();
    struct socket_option set = {socket->options, level, name, size_of(option), {0}};
    /* Options of IP may also be given as a single byte. */
    if (size < set.size && !(level == SOL_IP && size))
        return -EINVAL;
    fetch(set.value, value, size < set.size ? 1 : set.size);
    struct timeval *time = (void *)set.value;
    if (option->kind == TIME && (uint64_t)time->tv_usec >= SECOND / MICROSECOND)
        return -EDOM;
    if (option->kind == TIME)
        *time = time->tv_sec < 0 ? (struct timeval){0} : *time;
    else
        *(int *)set.value = option->kind == LINGER ? !!*(int *)set.value
                                                   : checked_number(option, *(int *)set.value);
    if (level == SOL_IPV6 && name == IPV6_V6ONLY && socket->local.size)
        return -EINVAL;
    if (level == SOL_SOCKET && name == SO_DEBUG && *set.value && !capable(CAP_NET_ADMIN))
        return -EACCES;
    socket->options = kernel_copy(&set, sizeof set);
    return 0;
}

static long give(void *to, unsigned *room, const void *value, unsigned size)
{
    size = MIN(size, FETCH(room));
    store(to, value, size);
    STORE(room, size);
    return 0;
}

/* What follows from the socket's state. -1 for any other option. */
static int state_of(struct socket *socket, int name)
{
    switch (name) {
    case SO_TYPE:
        return socket->type;
    case SO_DOMAIN:
        return socket->domain;
    case SO_PROTOCOL:
        return socket->protocol
                   ?: !is_internet(socket)      ? 0
                  : socket->type == SOCK_STREAM ? IPPROTO_TCP
                                                : IPPROTO_UDP;
    case SO_ACCEPTCONN:
        return socket->state == SOCKET_LISTENING;
    case SO_SNDLOWAT:
        return 1;
    case SO_ERROR:
        return -socket_take_error(socket);
    default:
        return -1;
    }
}

/* Of a connection over loopback that has never lost anything. */
static struct tcp_info describe_connection(const struct socket *socket)
{
    bool has_shut = socket->shut & SHUT_WRITING;
    uint8_t state = socket->state == SOCKET_LISTENING     ? TCP_LISTEN
                    : socket->state == SOCKET_UNCONNECTED ? TCP_CLOSE
                    : socket->has_ended                   ? (has_shut ? TCP_CLOSE : TCP_CLOSE_WAIT)
                    : has_shut                            ? TCP_FIN_WAIT2
                                                          : TCP_ESTABLISHED;
    return (struct tcp_info){.tcpi_state = state,
                             .tcpi_rto = 201000,
                             .tcpi_snd_mss = 32768,
                             .tcpi_rcv_mss = 536,
                             .tcpi_pmtu = 65535,
                             .tcpi_rcv_ssthresh = 65483,
                             .tcpi_rtt = 30,
                             .tcpi_rttvar = 15,
                             .tcpi_snd_ssthresh = INT32_MAX,
                             .tcpi_snd_cwnd = 10,
                             .tcpi_advmss = 65483,
                             .tcpi_reordering = 3,
                             .tcpi_rcv_space = 65483};
}

long options_get(struct socket *socket, int level, int name, void *value, unsigned *size)
{
    must((int)FETCH(size) < 0 ? -EINVAL : check_level(socket, level, false));
    const struct option *option = option_named(level, name);
    const struct socket_option *set = setting(socket, level, name);
    bool is_outside = socket_stream(socket);
    if (set)
        return give(value, size, set->value, set->size);
    /* A socket that the process did not make may have had any option set. */
    bool is_inherited = socket->file->node && !socket->file->node->maker;
    bool is_state = level == SOL_SOCKET && !option;
    if ((is_state ? is_outside && name != SO_ACCEPTCONN
                  : is_inherited || !option || option->kind == BUFFER || option->kind == MACHINE) &&
        recall() != INCONCLUSIVE)
        return recall();
    if (level == SOL_SOCKET && name == SO_PEERCRED && !is_outside)
        return give(value, size, &socket->peer_credentials, sizeof socket->peer_credentials);
    if (level == SOL_TCP && name == TCP_INFO && is_internet(socket)) {
        struct tcp_info info = describe_connection(socket);
        return give(value, size, &info, sizeof info);
    }
    int number[4] = {option ? option->initial : is_state ? state_of(socket, name) : -1};
    if (*number >= 0)
        return give(value, size, number, option ? size_of(option) : sizeof *number);
    return is_state && (name >= LARGEST_VALUE || name < 0) ? -ENOPROTOOPT : recall_on_any();
}
