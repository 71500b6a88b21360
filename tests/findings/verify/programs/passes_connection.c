/* It accepts a connection, or makes one to the given port, and passes that to a child.
 * The child dies if it reads "boom". */
#include <netinet/in.h>
#include <sys/wait.h>

#include "runtime/model/check.h"

static int open_connection(const char *port)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (port) {
        address.sin_port = htons(atoi(port));
        CHECK(!connect(fd, (void *)&address, sizeof address));
        return fd;
    }
    CHECK(!bind(fd, (void *)&address, sizeof address) && !listen(fd, 4));
    CHECK(!getsockname(fd, (void *)&address, &(socklen_t){sizeof address}));
    dprintf(creat("port", 0644), "%d", ntohs(address.sin_port));
    return accept(fd, NULL, NULL);
}

int main(int count, char **arguments)
{
    struct {
        struct cmsghdr header;
        int fd;
    } rights = {{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}, -1};
    char data[8] = "";
    struct msghdr message = {.msg_iov = &(struct iovec){data, 1},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = sizeof rights};
    int pair[2];
    CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
    if (fork()) {
        rights.fd = open_connection(count > 1 ? arguments[1] : NULL);
        CHECK(sendmsg(pair[0], &message, 0) == 1);
        return wait(NULL) < 0;
    }
    CHECK(recvmsg(pair[1], &message, 0) == 1);
    return read(rights.fd, data, 4) == 4 && !strcmp(data, "boom") ? *(volatile int *)NULL : 0;
}
