/* Unix sockets of the three types. */
#include "interpreter.h"

#include <stddef.h>
#include <sys/un.h>

/* Well below the point where a socket with the default buffer stops polling as writable. */
#define SEND_LIMIT 32
/* Below the smallest usual net.unix.max_dgram_qlen. */
#define DATAGRAM_LIMIT 9
/* Sockets and epolls are not passed: the kernel collects their cycles at a time of its choice. */
#define PASSABLE (FILES | DIRECTORY | PIPE | PATH_ONLY | EVENTFD)

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(2 * sizeof(int))];
};

static bool is_named_datagram(int fd)
{
    return is(fd, DATAGRAM) && is(fd, BOUND);
}

bool may_send(int fd)
{
    for (int other = FIRST_FD; other < END_FD && is(fd, DATAGRAM); other++)
        if (is_named_datagram(other) && file_of(other)->unread >= DATAGRAM_LIMIT)
            return false;
    return file_of(fd)->sends < SEND_LIMIT;
}

void note_sent(int fd, long result)
{
    if (result < 0 || !is(fd, SOCKETS))
        return;
    file_of(fd)->sends++;
    for (int other = FIRST_FD; other < END_FD && is(fd, DATAGRAM); other++)
        file_of(other)->unread += is(other, DATAGRAM);
}

void note_received(int fd, long result)
{
    if (result < 0 && errno == EAGAIN)
        file_of(fd)->unread = 0;
}

static struct named pick_type(int *kind)
{
    int choice = below(3);
    struct named type =
        (struct named[]){NAMED(SOCK_STREAM), NAMED(SOCK_SEQPACKET), NAMED(SOCK_DGRAM)}[choice];
    *kind = (int[]){STREAM, SEQPACKET, DATAGRAM}[choice];
    ADD(type, SOCK_NONBLOCK);
    MAYBE(type, 4, SOCK_CLOEXEC);
    return type;
}

static void do_socketpair(void)
{
    int kind, fds[2];
    struct named type = pick_type(&kind);
    if (CALL(socketpair(AF_UNIX, type.value, 0, fds), "socketpair(AF_UNIX, %s)", type.text) < 0)
        return;
    printf(" [%d, %d]", fds[0], fds[1]);
    opened(fds[0], kind | CONNECTED);
    opened(fds[1], kind | CONNECTED);
}

static void do_socket(void)
{
    int kind;
    struct named type = pick_type(&kind);
    int fd = CALL(socket(AF_UNIX, type.value, 0), "socket(AF_UNIX, %s)", type.text);
    opened(fd, kind | FRESH);
}

/* An empty path would be an abstract address, which is outside the scratch folder. */
static struct sockaddr_un address_of(const char *path)
{
    struct sockaddr_un address = {AF_UNIX, "."};
    if (*path)
        memcpy(address.sun_path, path, strlen(path) + 1);
    return address;
}

/* The path that each descriptor's socket was bound to. It only steers the choice of an address. */
static struct sockaddr_un bound_to[END_FD];

static struct sockaddr_un pick_peer(int fd)
{
    int other = pick_fd(is(fd, DATAGRAM) ? BOUND : LISTENING, file_of(fd)->kind & SOCKETS);
    struct sockaddr_un any = address_of(pick_path(A_SOCKET).path);
    /* A path that starts with ".." was safe only in the working directory of that time. */
    bool is_usable = is(other, BOUND) && bound_to[other].sun_family &&
                     strncmp(bound_to[other].sun_path, "..", 2);
    return !one_in(4) && is_usable ? bound_to[other] : any;
}

static void change_state(int fd, int state)
{
    file_of(fd)->kind = (file_of(fd)->kind & ~FRESH) | state;
}

static void do_bind(void)
{
    int fd = pick_fd(FRESH, ANY);
    struct sockaddr_un address = address_of(pick_path(MISSING).path), own;
    /* The names that other calls use are soon all taken. */
    if (one_in(2))
        sprintf(address.sun_path, "s%c", 'a' + below(16));
    socklen_t size = sizeof own;
    /* Kernels differ on which error a second bind gets. */
    if (!getsockname(fd, &own, &size) && size > sizeof own.sun_family)
        return;
    if (CALL(bind(fd, &address, sizeof address), "bind(%d, \"%s\")", fd, address.sun_path))
        return;
    change_state(fd, BOUND);
    bound_to[fd] = address;
}

static void do_listen(void)
{
    int fd = pick_fd(BOUND, STREAM | SEQPACKET | (one_in(8) ? ANY : 0)), backlog = below(4);
    if (!CALL(listen(fd, backlog), "listen(%d, %d)", fd, backlog))
        change_state(fd, LISTENING);
}

static void do_connect(void)
{
    int type = file_of(pick_fd(one_in(3) ? BOUND : LISTENING, SOCKETS))->kind & SOCKETS;
    int fd = pick_fd(FRESH, one_in(8) || !type ? ANY : type);
    struct sockaddr_un address = pick_peer(fd);
    if (!CALL(connect(fd, &address, sizeof address), "connect(%d, \"%s\")", fd, address.sun_path))
        change_state(fd, CONNECTED);
}

static void show_address(const struct sockaddr_un *address, socklen_t size)
{
    printf(" address=%u", size);
    if (size > offsetof(struct sockaddr_un, sun_path))
        show_path(address->sun_path);
}

static void do_accept4(void)
{
    struct sockaddr_un address = {0};
    socklen_t size = sizeof address;
    int fd = pick_fd(LISTENING, ANY);
    int new = CALL(accept4(fd, &address, &size, SOCK_NONBLOCK), "accept4(%d, SOCK_NONBLOCK)", fd);
    opened(new, (file_of(fd)->kind & SOCKETS) | CONNECTED);
    if (new >= 0)
        show_address(&address, size);
}

static void do_getname(void)
{
    struct sockaddr_un address = {0};
    socklen_t size = sizeof address;
    int fd = pick_fd(SOCKETS, ANY);
    struct named call = ONE_OF({SYS_getsockname, "getsockname"}, {SYS_getpeername, "getpeername"});
    if (!CALL(syscall(call.value, fd, &address, &size), "%s(%d)", call.text, fd))
        show_address(&address, size);
}

static void do_getsockopt(void)
{
    int fd = pick_fd(SOCKETS, ANY), value;
    socklen_t size = sizeof value;
    struct named option = ONE_OF(NAMED(SO_TYPE), NAMED(SO_ERROR), NAMED(SO_ACCEPTCONN));
    if (!CALL(getsockopt(fd, SOL_SOCKET, option.value, &value, &size), "getsockopt(%d, %s)", fd,
              option.text))
        printf(" [%d]", value);
}

static void do_shutdown(void)
{
    int fd = pick_fd(CONNECTED, ANY);
    struct named how = ONE_OF(NAMED(SHUT_RD), NAMED(SHUT_WR), NAMED(SHUT_RDWR));
    CALL(shutdown(fd, how.value), "shutdown(%d, %s)", fd, how.text);
}

static void do_sendto(void)
{
    char data[24];
    int fd = pick_fd(CONNECTED | DATAGRAM, ANY), size = below(sizeof data);
    struct named flags = ONE_OF(NO_FLAGS, NAMED(MSG_NOSIGNAL), NAMED(MSG_DONTWAIT));
    struct sockaddr_un address = pick_peer(fd);
    bool has_address = one_in(10) || !is(fd, CONNECTED);
    fill(data, size);
    if (!may_send(fd))
        return;
    note_sent(fd, has_address ? CALL(sendto(fd, data, size, flags.value, &address, sizeof address),
                                     "sendto(%d, \"%.*s\", %s, \"%s\")", fd, size, data, flags.text,
                                     address.sun_path)
                              : CALL(send(fd, data, size, flags.value), "send(%d, \"%.*s\", %s)",
                                     fd, size, data, flags.text));
}

static void do_sendmsg(void)
{
    char data[12];
    int fd = pick_fd(CONNECTED, ANY), size = below(sizeof data), count = 1 + below(2), passed[2];
    union control control = {.header = {CMSG_LEN(count * sizeof(int)), .cmsg_level = SOL_SOCKET,
                                        .cmsg_type = SCM_RIGHTS}};
    struct msghdr message = {.msg_iov = &(struct iovec){data, size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    fill(data, size);
    passed[0] = pick_fd(PASSABLE, PASSABLE);
    passed[1] = pick_fd(PASSABLE, PASSABLE);
    memcpy(CMSG_DATA(&control.header), passed, sizeof passed);
    if (!may_send(fd))
        return;
    printf("sendmsg(%d, \"%.*s\", SCM_RIGHTS [%d", fd, size, data, passed[0]);
    if (count > 1)
        printf(", %d", passed[1]);
    note_sent(fd, CALL(sendmsg(fd, &message, 0), "])"));
}

static struct named pick_receive_flags(void)
{
    struct named flags = NO_FLAGS;
    MAYBE(flags, 4, MSG_PEEK);
    MAYBE(flags, 4, MSG_TRUNC);
    MAYBE(flags, 8, MSG_WAITALL);
    return flags;
}

static void do_recvfrom(void)
{
    char data[32];
    struct sockaddr_un address = {0};
    socklen_t address_size = sizeof address;
    int fd = pick_fd(CONNECTED | DATAGRAM, ANY), size = 1 + below(sizeof data);
    struct named flags = pick_receive_flags();
    long result = CALL(recvfrom(fd, data, size, flags.value, &address, &address_size),
                       "recvfrom(%d, %d, %s)", fd, size, flags.text);
    note_received(fd, result);
    show_data(data, result < size ? result : size);
    if (result > 0)
        show_address(&address, address_size);
}

static void do_recvmsg(void)
{
    char data[32];
    int fd = pick_fd(CONNECTED, ANY), size = 1 + below(sizeof data), room = PICK(int, 0, 1, 2, 2);
    union control control;
    struct msghdr message = {.msg_iov = &(struct iovec){data, size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = room ? CMSG_LEN(room * sizeof(int)) : 0};
    struct named flags = pick_receive_flags();
    MAYBE(flags, 4, MSG_CMSG_CLOEXEC);
    long result = CALL(recvmsg(fd, &message, flags.value), "recvmsg(%d, %d, room for %d, %s)", fd,
                       size, room, flags.text);
    note_received(fd, result);
    if (result < 0)
        return;
    show_data(data, result < size ? result : size);
    printf("%s%s", message.msg_flags & MSG_TRUNC ? " MSG_TRUNC" : "",
           message.msg_flags & MSG_CTRUNC ? " MSG_CTRUNC" : "");
    if (!CMSG_FIRSTHDR(&message))
        return;
    for (size_t end = sizeof(int); CMSG_LEN(end) <= control.header.cmsg_len; end += sizeof(int)) {
        int passed;
        memcpy(&passed, control.space + CMSG_LEN(end) - sizeof passed, sizeof passed);
        printf(" fd=%d", passed);
        opened_unknown(passed);
    }
}

const struct call socket_calls[] = {ROW(socketpair, 4), ROW(socket, 12),
                                    ROW(bind, 7),       ROW(listen, 7),
                                    ROW(connect, 10),   ROW(accept4, 7),
                                    ROW(getname, 3),    ROW(getsockopt, 2),
                                    ROW(shutdown, 1),   ROW(sendto, 14),
                                    ROW(sendmsg, 7),    ROW(recvfrom, 9),
                                    ROW(recvmsg, 10),   {0}};
