/* Preloaded into a server, this makes standard input its one TCP connection. The first poll starts
 * AFL++'s fork server, so no run pays for the start-up. The run ends with the connection. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A daemon closes all that it has inherited. */
#define FORK_SERVER_FD 198
#define VARIABLE_LIMIT 1024

static int listener = -1, connection = -1;
static struct sockaddr_in own;

static char *variables[VARIABLE_LIMIT + 1];

/* A server may overwrite its environment, which AFL++ and gcov read later. */
static __attribute__((constructor)) void keep_environment(void)
{
    for (int i = 0; i < VARIABLE_LIMIT && environ[i]; i++)
        variables[i] = strdup(environ[i]);
}

static int describe(__SOCKADDR_ARG address, socklen_t *size)
{
    if (address.__sockaddr__)
        memcpy(address.__sockaddr__, &own, *size = sizeof own);
    return 0;
}

int listen(int fd, int backlog)
{
    (void)backlog;
    return listener = fd, syscall(SYS_getsockname, fd, &own, &(socklen_t){sizeof own});
}

static void connect_input(void)
{
    static char data[1 << 17];
    void (*start_fork_server)(void) = dlsym(RTLD_DEFAULT, "__afl_manual_init");
    int pair[2];
    environ = variables;
    if (start_fork_server)
        start_fork_server();
    ssize_t size = read(0, data, sizeof data);
    if (size < 0 || socketpair(AF_UNIX, SOCK_STREAM, 0, pair) || write(pair[1], data, size) < 0)
        abort();
    shutdown(pair[1], SHUT_WR);
    connection = pair[0];
    dup2(eventfd(1, EFD_NONBLOCK), listener);
}

int poll(struct pollfd *fds, nfds_t count, int timeout)
{
    (void)timeout;
    if (connection < 0)
        connect_input();
    int ready = syscall(SYS_poll, fds, count, 0);
    if (!ready)
        exit(0);
    return ready;
}

int accept4(int fd, __SOCKADDR_ARG address, socklen_t *size, int flags)
{
    (void)flags;
    return eventfd_read(fd, &(eventfd_t){0}) ? -1 : describe(address, size) + connection;
}

int accept(int fd, __SOCKADDR_ARG address, socklen_t *size)
{
    return accept4(fd, address, size, 0);
}

int getsockname(int fd, __SOCKADDR_ARG address, socklen_t *size)
{
    return fd == connection ? describe(address, size) : syscall(SYS_getsockname, fd, address, size);
}

int getpeername(int fd, __SOCKADDR_ARG address, socklen_t *size)
{
    return fd == connection ? describe(address, size) : syscall(SYS_getpeername, fd, address, size);
}

int setsockopt(int fd, int level, int name, const void *value, socklen_t size)
{
    return fd == connection ? 0 : syscall(SYS_setsockopt, fd, level, name, value, size);
}

int close(int fd)
{
    if (fd == connection && fd >= 0)
        exit(0);
    return fd == FORK_SERVER_FD || fd == FORK_SERVER_FD + 1 ? 0 : syscall(SYS_close, fd);
}
