/* A descriptor arrives through recvmsg, and reads can have length zero. */
#include "runtime/model/check.h"

int main(void)
{
    int pair[2], fd;
    char byte = 'x', control[CMSG_SPACE(sizeof fd)] = {0}, text[32] = "";
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct cmsghdr *item = CMSG_FIRSTHDR(&message);
    CHECK(!socketpair(AF_UNIX, SOCK_DGRAM, 0, pair));
    pid_t child = fork();
    if (!child) {
        fd = memfd_create("passed", 0);
        dprintf(fd, "from %d", getpid());
        *item = (struct cmsghdr){CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
        memcpy(CMSG_DATA(item), &fd, sizeof fd);
        CHECK(send(pair[1], "", 0, 0) == 0 && sendmsg(pair[1], &message, 0) == 1);
        return 0;
    }
    read_input();
    CHECK(read(0, text, 0) == 0 && recv(pair[0], text, sizeof text, 0) == 0);
    CHECK(recvmsg(pair[0], &message, 0) == 1 && item->cmsg_type == SCM_RIGHTS);
    memcpy(&fd, CMSG_DATA(item), sizeof fd);
    CHECK(pread(fd, text, sizeof text - 1, 0) > 0 && status_of(child) == 0);
    SAY("%s\n", text);
}
