/* Unix sockets: pairs, names, datagrams and control messages. */
#include "runtime/model/conformance/harness.h"
#include <sys/un.h>

static int left, right;

static void new_pair(int type)
{
    int ends[2];
    CHECK(socketpair(AF_UNIX, type, 0, ends) == 0);
    left = ends[0];
    right = ends[1];
}

static int new_socket(int type)
{
    int fd = socket(AF_UNIX, type, 0);
    CHECK(fd >= 0);
    return fd;
}

static struct sockaddr_un address_of(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    strcpy(address.sun_path, path);
    return address;
}

static int bind_to(int fd, const char *path)
{
    struct sockaddr_un address = address_of(path);
    return bind(fd, &address, sizeof address);
}

static int connect_to(int fd, const char *path)
{
    struct sockaddr_un address = address_of(path);
    return connect(fd, &address, sizeof address);
}

static int new_listener(int flags)
{
    int fd = new_socket(SOCK_STREAM | flags);
    CHECK(bind_to(fd, "server") == 0 && listen(fd, 4) == 0);
    return fd;
}

/* A message of one byte, with room for control data. */
struct message {
    struct msghdr header;
    struct iovec vector;
    char byte;
    _Alignas(struct cmsghdr) char control[64];
};

static struct cmsghdr *prepare(struct message *message, size_t control_size)
{
    *message = (struct message){.vector = {&message->byte, 1}};
    message->header = (struct msghdr){.msg_iov = &message->vector,
                                      .msg_iovlen = 1,
                                      .msg_control = message->control,
                                      .msg_controllen = control_size};
    return (struct cmsghdr *)message->control;
}

static ssize_t send_descriptor(int fd)
{
    struct message message;
    struct cmsghdr *control = prepare(&message, CMSG_SPACE(sizeof fd));
    control->cmsg_len = CMSG_LEN(sizeof fd);
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(control), &fd, sizeof fd);
    return sendmsg(left, &message.header, 0);
}

static void receive_control(int flags, int type, void *data, size_t size)
{
    struct message message;
    struct cmsghdr *control = prepare(&message, sizeof message.control);
    CHECK(recvmsg(right, &message.header, flags) == 1);
    CHECK(control->cmsg_type == type && control->cmsg_len == CMSG_LEN(size));
    memcpy(data, CMSG_DATA(control), size);
}

TEST(a_stream_pair_carries_bytes_both_ways)
{
    new_pair(SOCK_STREAM);
    put(left, "ab");
    put(left, "cd");
    put(right, "back");
    CHECK(unread_bytes(right) == 4 && reads(right, "abcd") && reads(left, "back"));
}

TEST(a_socket_describes_itself)
{
    new_pair(SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC);
    CHECK(socket_option(left, SOL_SOCKET, SO_TYPE) == SOCK_SEQPACKET);
    CHECK(socket_option(left, SOL_SOCKET, SO_DOMAIN) == AF_UNIX &&
          socket_option(left, SOL_SOCKET, SO_SNDBUF) > 0);
    CHECK(S_ISSOCK(fstat_of(left).st_mode) && fcntl(left, F_GETFD) == FD_CLOEXEC);
    CHECK(fcntl(right, F_GETFL) == (O_RDWR | O_NONBLOCK));
    CHECK_FAILS(offset_of(left), ESPIPE);
}

TEST(socket_calls_refuse_a_file)
{
    int fd = new_file("f", "");
    CHECK_FAILS(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)), ENOTSOCK);
    CHECK_FAILS(send(fd, "x", 1, 0), ENOTSOCK);
    CHECK_FAILS(listen(fd, 1), ENOTSOCK);
    CHECK_FAILS(shutdown(fd, SHUT_RD), ENOTSOCK);
}

TEST(peeking_leaves_the_data)
{
    char buffer[8];
    new_pair(SOCK_STREAM);
    put(left, "abc");
    CHECK(recv(right, buffer, 8, MSG_PEEK) == 3 && reads(right, "abc"));
    CHECK_FAILS(recv(right, buffer, 8, MSG_DONTWAIT), EAGAIN);
}

TEST(waitall_waits_for_the_whole_request)
{
    char buffer[6];
    new_pair(SOCK_STREAM);
    put(left, "so");
    pthread_t thread = write_later(left);
    CHECK(recv(right, buffer, 6, MSG_WAITALL) == 6 && !memcmp(buffer, "solate", 6));
    join(thread);
}

TEST(a_closed_peer_gives_end_of_file_and_epipe)
{
    new_pair(SOCK_STREAM);
    catch_signal(SIGPIPE, 0);
    put(left, "x");
    close(left);
    CHECK(reads(right, "x") && reads(right, "") && events_now(right, 0) == POLLHUP);
    CHECK_FAILS(send(right, "x", 1, MSG_NOSIGNAL), EPIPE);
    CHECK(!caught(SIGPIPE));
    CHECK_FAILS(write(right, "x", 1), EPIPE);
    CHECK(caught(SIGPIPE) == 1);
}

TEST(closing_with_unread_data_resets_the_peer)
{
    new_pair(SOCK_STREAM);
    put(left, "x");
    close(right);
    CHECK_FAILS(read_byte(left), ECONNRESET);
    CHECK(reads(left, ""));
}

TEST(shutting_down_writes_leaves_the_other_direction)
{
    new_pair(SOCK_STREAM);
    CHECK(shutdown(left, SHUT_WR) == 0 && reads(right, "") &&
          events_now(right, POLLRDHUP) == POLLRDHUP);
    put(right, "x");
    CHECK(reads(left, "x"));
    CHECK_FAILS(shutdown(left, 9), EINVAL);
}

TEST(shutting_down_reads_gives_end_of_file)
{
    new_pair(SOCK_STREAM);
    CHECK(shutdown(left, SHUT_RD) == 0 && reads(left, ""));
    CHECK_FAILS(send(right, "x", 1, MSG_NOSIGNAL), EPIPE);
}

TEST(a_full_socket_is_writable_again_once_drained)
{
    char buffer[PAGE];
    new_pair(SOCK_STREAM | SOCK_NONBLOCK);
    long unread = fill(left);
    CHECK(!events_now(left, POLLOUT));
    for (ssize_t size; (size = read(right, buffer, PAGE)) > 0;)
        unread -= size;
    CHECK(unread == 0 && events_now(left, POLLOUT) == POLLOUT);
}

TEST(a_receive_timeout_ends_the_wait)
{
    struct timeval timeout = {0, 5000};
    new_pair(SOCK_STREAM);
    CHECK(setsockopt(left, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);
    CHECK_FAILS(read_byte(left), EAGAIN);
}

TEST(datagrams_keep_their_bounds)
{
    new_pair(SOCK_DGRAM);
    put(left, "one");
    put(left, "");
    put(left, "three");
    CHECK(unread_bytes(right) == 3 && reads(right, "one") && reads(right, "") &&
          reads(right, "three"));
}

TEST(a_short_read_drops_the_rest_of_a_datagram)
{
    struct message message;
    new_pair(SOCK_DGRAM);
    put(left, "abcde");
    prepare(&message, 0);
    CHECK(recv(right, &message.byte, 1, MSG_PEEK | MSG_TRUNC) == 5);
    CHECK(recvmsg(right, &message.header, 0) == 1 && message.header.msg_flags & MSG_TRUNC);
    CHECK(!events_now(right, POLLIN));
}

TEST(a_datagram_socket_has_no_end_of_file)
{
    new_pair(SOCK_DGRAM | SOCK_NONBLOCK);
    close(left);
    CHECK_FAILS(read_byte(right), EAGAIN);
    CHECK_FAILS(write(right, "x", 1), ECONNREFUSED);
}

TEST(seqpacket_has_bounds_and_an_end_of_file)
{
    new_pair(SOCK_SEQPACKET);
    put(left, "a");
    put(left, "b");
    close(left);
    CHECK(reads(right, "a") && reads(right, "b") && reads(right, ""));
}

TEST(recvmmsg_waits_for_all_unless_told_not_to)
{
    char buffer[8] = "";
    struct iovec room = {buffer, sizeof buffer};
    struct msghdr header = {.msg_iov = &room, .msg_iovlen = 1};
    struct mmsghdr batch[2] = {{.msg_hdr = header}, {.msg_hdr = header}};
    new_pair(SOCK_DGRAM);
    CHECK(sendmmsg(left, batch, 2, 0) == 2 && read_byte(right) == 1);
    CHECK(recvmmsg(right, batch, 2, MSG_WAITFORONE, NULL) == 1 && batch[0].msg_len == 8);
    put(left, "x");
    pthread_t thread = write_later(left);
    CHECK(recvmmsg(right, batch, 2, 0, NULL) == 2 && batch[0].msg_len == 1 &&
          batch[1].msg_len == 4);
    join(thread);
}

TEST(bind_makes_a_socket_file_that_outlives_the_socket)
{
    close(new_listener(0));
    CHECK(lstat_of("server").st_mode == (S_IFSOCK | 0755));
    CHECK_FAILS(open("server", O_RDONLY), ENXIO);
    CHECK_FAILS(bind_to(new_socket(SOCK_STREAM), "server"), EADDRINUSE);
    CHECK_FAILS(connect_to(new_socket(SOCK_STREAM), "server"), ECONNREFUSED);
    CHECK(unlink("server") == 0);
    new_listener(0);
}

TEST(a_listener_accepts_a_client)
{
    int listener = new_listener(SOCK_NONBLOCK), client = new_socket(SOCK_STREAM);
    CHECK_FAILS(accept(listener, NULL, NULL), EAGAIN);
    CHECK(connect_to(client, "server") == 0 && events_now(listener, POLLIN) == POLLIN);
    put(client, "early");
    CHECK(reads(accept(listener, NULL, NULL), "early"));
    CHECK_FAILS(connect_to(client, "server"), EISCONN);
}

TEST(connect_needs_a_socket_of_its_type)
{
    new_listener(0);
    new_file("f", "");
    CHECK_FAILS(connect_to(new_socket(SOCK_STREAM), "missing"), ENOENT);
    CHECK_FAILS(connect_to(new_socket(SOCK_STREAM), "f"), ECONNREFUSED);
    CHECK_FAILS(connect_to(new_socket(SOCK_DGRAM), "server"), EPROTOTYPE);
}

TEST(a_renamed_socket_keeps_its_bound_name)
{
    struct sockaddr_un name;
    socklen_t size = sizeof name;
    int client = new_socket(SOCK_STREAM);
    new_listener(0);
    CHECK_FAILS(getpeername(client, &name, &size), ENOTCONN);
    CHECK(rename("server", "moved") == 0 && connect_to(client, "moved") == 0);
    CHECK(getpeername(client, &name, &size) == 0 && !strcmp(name.sun_path, "server"));
    CHECK(size == offsetof(struct sockaddr_un, sun_path) + sizeof "server");
    CHECK(getsockname(client, &name, &size) == 0 && size == sizeof(sa_family_t));
}

TEST(autobind_picks_an_abstract_name)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    socklen_t size = sizeof name;
    int fd = new_socket(SOCK_DGRAM);
    CHECK(bind(fd, &name, sizeof(sa_family_t)) == 0 && getsockname(fd, &name, &size) == 0);
    CHECK(size == sizeof(sa_family_t) + 6 && name.sun_path[0] == 0);
    CHECK_FAILS(bind(new_socket(SOCK_DGRAM), &name, size), EADDRINUSE);
    CHECK(sendto(new_socket(SOCK_DGRAM), "x", 1, 0, &name, size) == 1 && reads(fd, "x"));
}

TEST(a_datagram_names_its_sender)
{
    char byte;
    struct sockaddr_un to = address_of("b"), from;
    socklen_t size = sizeof from;
    int a = new_socket(SOCK_DGRAM), b = new_socket(SOCK_DGRAM);
    CHECK(bind_to(a, "a") == 0 && bind_to(b, "b") == 0);
    CHECK_FAILS(write(a, "x", 1), ENOTCONN);
    CHECK(sendto(a, "x", 1, 0, &to, sizeof to) == 1);
    CHECK(recvfrom(b, &byte, 1, 0, &from, &size) == 1 && !strcmp(from.sun_path, "a"));
}

TEST(a_passed_descriptor_is_the_same_open_file)
{
    int received, fd = new_file("f", "ab");
    new_pair(SOCK_STREAM);
    CHECK(send_descriptor(fd) == 1 && read_byte(fd) == 1 && close(fd) == 0);
    receive_control(MSG_CMSG_CLOEXEC, SCM_RIGHTS, &received, sizeof received);
    CHECK(reads(received, "b") && fcntl(received, F_GETFD) == FD_CLOEXEC);
    CHECK_FAILS(send_descriptor(CLOSED_FD), EBADF);
}

TEST(a_descriptor_that_finds_no_room_is_closed)
{
    struct message message;
    struct pipe_ends ends = new_pipe(O_NONBLOCK);
    new_pair(SOCK_STREAM);
    CHECK(send_descriptor(ends.writer) == 1 && close(ends.writer) == 0);
    CHECK_FAILS(read_byte(ends.reader), EAGAIN);
    prepare(&message, 0);
    CHECK(recvmsg(right, &message.header, 0) == 1 && message.header.msg_flags & MSG_CTRUNC);
    CHECK(reads(ends.reader, ""));
}

TEST(passcred_adds_the_credentials_of_the_sender)
{
    struct ucred sender;
    new_pair(SOCK_DGRAM);
    set_socket_option(right, SOL_SOCKET, SO_PASSCRED, 1);
    put(left, "x");
    receive_control(0, SCM_CREDENTIALS, &sender, sizeof sender);
    CHECK(sender.pid == getpid() && sender.uid == getuid() && sender.gid == getgid());
}

TEST(peercred_names_the_peer)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    new_pair(SOCK_STREAM);
    CHECK(getsockopt(left, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0);
    CHECK(peer.pid == getpid() && peer.uid == geteuid());
}
