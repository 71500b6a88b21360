/* TCP and UDP between the program's own sockets on 127.0.0.1. */
#include "runtime/model/conformance/harness.h"
#include <netinet/in.h>
#include <netinet/tcp.h>

static int listener, client, server;

static int new_socket(int type)
{
    int fd = socket(AF_INET, type, 0);
    CHECK(fd >= 0);
    return fd;
}

static struct sockaddr_in loopback(in_port_t port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = port, .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static struct sockaddr_in name_of(int fd)
{
    struct sockaddr_in name;
    socklen_t size = sizeof name;
    CHECK(getsockname(fd, &name, &size) == 0 && size == sizeof name && name.sin_family == AF_INET);
    return name;
}

static int bind_to(int fd, in_port_t port)
{
    struct sockaddr_in address = loopback(port);
    return bind(fd, &address, sizeof address);
}

static int new_bound(int type)
{
    int fd = new_socket(type);
    CHECK(bind_to(fd, 0) == 0);
    return fd;
}

static int connect_to(int fd, int target)
{
    struct sockaddr_in address = name_of(target);
    return connect(fd, &address, sizeof address);
}

static ssize_t send_to(int fd, int target, const void *data, size_t size)
{
    struct sockaddr_in address = name_of(target);
    return sendto(fd, data, size, 0, &address, sizeof address);
}

static void start_listening(int flags)
{
    listener = new_bound(SOCK_STREAM | flags);
    CHECK(listen(listener, 4) == 0);
}

static void new_connection(void)
{
    start_listening(0);
    client = new_socket(SOCK_STREAM);
    CHECK(connect_to(client, listener) == 0 && (server = accept(listener, NULL, NULL)) >= 0);
}

static void connect_later(void)
{
    sleep_ms(5);
    CHECK(connect_to(client, listener) == 0);
}

TEST(unsupported_kinds_are_refused)
{
    int ends[2];
    CHECK_FAILS(socket(AF_INET, SOCK_STREAM, IPPROTO_UDP), EPROTONOSUPPORT);
    CHECK_FAILS(socket(9999, SOCK_STREAM, 0), EAFNOSUPPORT);
    CHECK_FAILS(socket(AF_INET, SOCK_STREAM | 0x100, 0), EINVAL);
    CHECK_FAILS(socketpair(AF_INET, SOCK_STREAM, 0, ends), EOPNOTSUPP);
}

TEST(an_unbound_socket_has_no_address)
{
    struct sockaddr_in name = name_of(new_socket(SOCK_STREAM));
    CHECK(name.sin_port == 0 && name.sin_addr.s_addr == INADDR_ANY);
}

TEST(port_zero_picks_a_free_port)
{
    struct sockaddr_in a = name_of(new_bound(SOCK_STREAM)), b = name_of(new_bound(SOCK_STREAM));
    CHECK(a.sin_port && b.sin_port && a.sin_port != b.sin_port);
    CHECK(a.sin_addr.s_addr == htonl(INADDR_LOOPBACK));
}

TEST(a_port_is_taken_until_its_socket_closes)
{
    start_listening(0);
    in_port_t port = name_of(listener).sin_port;
    int fd = new_socket(SOCK_STREAM);
    CHECK_FAILS(bind_to(fd, port), EADDRINUSE);
    CHECK(close(listener) == 0 && bind_to(fd, port) == 0);
    CHECK_FAILS(bind_to(fd, 0), EINVAL);
}

TEST(reuseport_lets_sockets_share_a_port)
{
    int a = new_socket(SOCK_STREAM), b = new_socket(SOCK_STREAM);
    set_socket_option(a, SOL_SOCKET, SO_REUSEPORT, 1);
    set_socket_option(b, SOL_SOCKET, SO_REUSEPORT, 1);
    CHECK(bind_to(a, 0) == 0 && bind_to(b, name_of(a).sin_port) == 0);
}

TEST(a_short_address_is_refused_or_cut)
{
    struct sockaddr_in name = loopback(0);
    socklen_t size = 2;
    int fd = new_socket(SOCK_STREAM);
    CHECK_FAILS(bind(fd, &name, 4), EINVAL);
    name.sin_port = 77;
    CHECK(getsockname(fd, &name, &size) == 0 && size == sizeof name && name.sin_port == 77);
}

TEST(a_connection_carries_data_both_ways)
{
    new_connection();
    put(client, "ping");
    CHECK(await_events(server, POLLIN) == POLLIN && unread_bytes(server) == 4 &&
          reads(server, "ping"));
    put(server, "pong");
    CHECK(reads(client, "pong"));
}

TEST(both_ends_agree_on_the_addresses)
{
    struct sockaddr_in peer;
    socklen_t size = sizeof peer;
    new_connection();
    CHECK(getpeername(server, &peer, &size) == 0 && peer.sin_port == name_of(client).sin_port);
    CHECK(getpeername(client, &peer, &size) == 0 && peer.sin_port == name_of(listener).sin_port);
    CHECK(name_of(server).sin_port == peer.sin_port);
    CHECK_FAILS(connect_to(client, listener), EISCONN);
    CHECK_FAILS(listen(client, 1), EINVAL);
}

TEST(accept_waits_and_names_the_client)
{
    struct sockaddr_in peer;
    socklen_t size = sizeof peer;
    start_listening(0);
    client = new_bound(SOCK_STREAM);
    pthread_t thread = start_thread(connect_later);
    int fd = accept4(listener, &peer, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    join(thread);
    CHECK(fd >= 0 && peer.sin_port == name_of(client).sin_port && fcntl(fd, F_GETFD) == FD_CLOEXEC);
    CHECK_FAILS(read_byte(fd), EAGAIN);
}

TEST(an_accepted_socket_inherits_options_but_not_flags)
{
    start_listening(SOCK_NONBLOCK);
    set_socket_option(listener, SOL_SOCKET, SO_KEEPALIVE, 1);
    CHECK_FAILS(accept(listener, NULL, NULL), EAGAIN);
    CHECK(connect_to(new_socket(SOCK_STREAM), listener) == 0 &&
          await_events(listener, POLLIN) == POLLIN);
    int fd = accept(listener, NULL, NULL);
    CHECK(fcntl(fd, F_GETFL) == O_RDWR && socket_option(fd, SOL_SOCKET, SO_KEEPALIVE) == 1);
    CHECK(socket_option(listener, SOL_SOCKET, SO_ACCEPTCONN) &&
          !socket_option(fd, SOL_SOCKET, SO_ACCEPTCONN));
}

TEST(an_unconnected_stream_refuses_io)
{
    int fd = new_socket(SOCK_STREAM);
    CHECK_FAILS(read_byte(fd), ENOTCONN);
    CHECK_FAILS(send(fd, "x", 1, MSG_NOSIGNAL), EPIPE);
    CHECK_FAILS(accept(fd, NULL, NULL), EINVAL);
    CHECK_FAILS(shutdown(fd, SHUT_RDWR), ENOTCONN);
}

TEST(a_port_without_a_listener_refuses)
{
    CHECK_FAILS(connect_to(new_socket(SOCK_STREAM), new_bound(SOCK_STREAM)), ECONNREFUSED);
}

TEST(a_nonblocking_connect_ends_writable)
{
    start_listening(0);
    int fd = new_socket(SOCK_STREAM | SOCK_NONBLOCK);
    CHECK(connect_to(fd, listener) == 0 || errno == EINPROGRESS);
    CHECK(await_events(fd, POLLOUT) == POLLOUT && socket_option(fd, SOL_SOCKET, SO_ERROR) == 0);
}

TEST(a_refused_nonblocking_connect_reports_its_error_once)
{
    int fd = new_socket(SOCK_STREAM | SOCK_NONBLOCK);
    CHECK_FAILS(connect_to(fd, new_bound(SOCK_STREAM)), EINPROGRESS);
    CHECK(await_events(fd, POLLOUT) & POLLERR &&
          socket_option(fd, SOL_SOCKET, SO_ERROR) == ECONNREFUSED);
    CHECK(socket_option(fd, SOL_SOCKET, SO_ERROR) == 0);
}

TEST(shutdown_stops_a_listener)
{
    start_listening(SOCK_NONBLOCK);
    CHECK(shutdown(listener, SHUT_RDWR) == 0);
    CHECK_FAILS(accept(listener, NULL, NULL), EINVAL);
}

TEST(a_half_closed_connection_still_answers)
{
    new_connection();
    put(client, "last");
    CHECK(shutdown(client, SHUT_WR) == 0 && await_events(server, POLLRDHUP) == POLLRDHUP);
    CHECK(reads(server, "last") && reads(server, ""));
    CHECK_FAILS(send(client, "x", 1, MSG_NOSIGNAL), EPIPE);
    put(server, "reply");
    CHECK(reads(client, "reply"));
}

TEST(the_second_write_to_a_closed_peer_fails)
{
    new_connection();
    CHECK(close(server) == 0 && reads(client, ""));
    put(client, "x");
    CHECK(await_events(client, 0) & POLLHUP);
    CHECK_FAILS(send(client, "x", 1, MSG_NOSIGNAL), EPIPE);
}

TEST(closing_with_unread_data_resets_the_connection)
{
    new_connection();
    put(client, "x");
    await_events(server, POLLIN);
    close(server);
    CHECK_FAILS(read_byte(client), ECONNRESET);
}

TEST(a_zero_linger_resets_the_connection)
{
    new_connection();
    CHECK(setsockopt(server, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                     sizeof(struct linger)) == 0);
    close(server);
    CHECK_FAILS(read_byte(client), ECONNRESET);
}

TEST(tcp_info_shows_the_state)
{
    struct tcp_info info;
    socklen_t size = sizeof info;
    new_connection();
    CHECK(getsockopt(client, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
          info.tcpi_state == TCP_ESTABLISHED);
    CHECK(getsockopt(listener, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
          info.tcpi_state == TCP_LISTEN);
}

TEST(switches_start_off_and_are_read_back)
{
    static const int options[][2] = {{SOL_SOCKET, SO_REUSEADDR}, {SOL_SOCKET, SO_KEEPALIVE},
                                     {SOL_SOCKET, SO_BROADCAST}, {SOL_SOCKET, SO_OOBINLINE},
                                     {IPPROTO_TCP, TCP_NODELAY}, {IPPROTO_TCP, TCP_CORK}};
    int fd = new_socket(SOCK_STREAM);
    for (int i = 0; i < COUNT(options); i++) {
        CHECK(socket_option(fd, options[i][0], options[i][1]) == 0);
        set_socket_option(fd, options[i][0], options[i][1], 5);
        CHECK(socket_option(fd, options[i][0], options[i][1]) == 1);
    }
}

TEST(numeric_options_are_read_back)
{
    static const int options[][2] = {{IPPROTO_IP, IP_TTL},        {IPPROTO_IP, IP_TOS},
                                     {IPPROTO_TCP, TCP_KEEPIDLE}, {IPPROTO_TCP, TCP_KEEPINTVL},
                                     {IPPROTO_TCP, TCP_KEEPCNT},  {SOL_SOCKET, SO_RCVLOWAT}};
    int fd = new_socket(SOCK_STREAM);
    for (int i = 0; i < COUNT(options); i++) {
        set_socket_option(fd, options[i][0], options[i][1], 16);
        CHECK(socket_option(fd, options[i][0], options[i][1]) == 16);
    }
    CHECK(socket_option(fd, SOL_SOCKET, SO_PROTOCOL) == IPPROTO_TCP);
}

TEST(buffer_sizes_are_doubled)
{
    int fd = new_socket(SOCK_STREAM);
    set_socket_option(fd, SOL_SOCKET, SO_SNDBUF, 8192);
    set_socket_option(fd, SOL_SOCKET, SO_RCVBUF, 10000);
    CHECK(socket_option(fd, SOL_SOCKET, SO_SNDBUF) == 16384 &&
          socket_option(fd, SOL_SOCKET, SO_RCVBUF) == 20000);
}

TEST(a_timeout_is_read_back)
{
    struct timeval timeout = {3, 0}, found;
    socklen_t size = sizeof found;
    int fd = new_socket(SOCK_STREAM);
    CHECK(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, size) == 0);
    CHECK(getsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &found, &size) == 0 && found.tv_sec == 3);
    CHECK_FAILS(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){0, 1000000}, size), EDOM);
}

TEST(bad_options_are_refused)
{
    int one = 1, fd = new_socket(SOCK_DGRAM);
    CHECK_FAILS(setsockopt(fd, SOL_SOCKET, 9999, &one, sizeof one), ENOPROTOOPT);
    CHECK_FAILS(setsockopt(fd, SOL_SOCKET, SO_TYPE, &one, sizeof one), ENOPROTOOPT);
    CHECK_FAILS(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &one, sizeof one), ENOPROTOOPT);
    CHECK_FAILS(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &one, 1), EINVAL);
}

TEST(a_datagram_binds_and_names_its_sender)
{
    char buffer[2];
    struct sockaddr_in from;
    socklen_t size = sizeof from;
    int sender = new_socket(SOCK_DGRAM), receiver = new_bound(SOCK_DGRAM);
    CHECK(send_to(sender, receiver, "text", 4) == 4);
    CHECK(recvfrom(receiver, buffer, 2, MSG_TRUNC, &from, &size) == 4);
    CHECK(from.sin_port && from.sin_port == name_of(sender).sin_port &&
          !events_now(receiver, POLLIN));
}

TEST(a_datagram_has_at_most_65507_bytes)
{
    static char data[65508];
    int fd = new_bound(SOCK_DGRAM);
    CHECK_FAILS(send_to(fd, fd, data, 65508), EMSGSIZE);
    CHECK(send_to(fd, fd, data, 65507) == 65507 && read(fd, data, sizeof data) == 65507);
}

TEST(udp_needs_a_destination_and_cannot_listen)
{
    int fd = new_socket(SOCK_DGRAM);
    CHECK_FAILS(write(fd, "x", 1), EDESTADDRREQ);
    CHECK_FAILS(listen(fd, 1), EOPNOTSUPP);
    CHECK_FAILS(accept(fd, NULL, NULL), EOPNOTSUPP);
}

TEST(connected_udp_hears_only_its_peer)
{
    int fd = new_bound(SOCK_DGRAM), peer = new_bound(SOCK_DGRAM), stranger = new_bound(SOCK_DGRAM);
    CHECK(connect_to(fd, peer) == 0 && connect_to(stranger, fd) == 0);
    put(stranger, "no");
    CHECK(await_events(stranger, 0) == POLLERR);
    CHECK_FAILS(read_byte(stranger), ECONNREFUSED);
    CHECK(send_to(peer, fd, "yes", 3) == 3 && reads(fd, "yes"));
}

TEST(udp_can_be_disconnected)
{
    int fd = new_bound(SOCK_DGRAM);
    CHECK(connect_to(fd, new_bound(SOCK_DGRAM)) == 0);
    CHECK(connect(fd, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr)) == 0);
    CHECK_FAILS(write(fd, "x", 1), EDESTADDRREQ);
}
