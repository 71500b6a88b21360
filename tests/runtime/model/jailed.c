/* After chroot there is no /proc to say what a descriptor is. */
#include <dirent.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "runtime/model/check.h"

int main(void)
{
    char jail[] = "jail.XXXXXX";
    CHECK(mkdtemp(jail) && !chdir(jail) && !mkdir("folder", 0700) && creat("folder/a", 0600) > 0);
    CHECK((!geteuid() || !unshare(CLONE_NEWUSER)) && !chroot("."));
    int folder = open("folder", O_RDONLY), epoll = epoll_create1(0), event = eventfd(0, 0);
    struct epoll_event ready = {.events = EPOLLIN};
    struct stat status;
    CHECK(!fstat(folder, &status) && !fstatat(folder, "", &status, AT_EMPTY_PATH));
    CHECK(!epoll_ctl(epoll, EPOLL_CTL_ADD, event, &ready));
    read_input();
    CHECK(!fstatat(folder, "a", &status, 0) && !fchdir(folder) && !access("a", F_OK));
    CHECK(!epoll_wait(epoll, &ready, 1, 0) && !eventfd_write(event, 1));
    CHECK(epoll_wait(epoll, &ready, 1, 0) == 1);
    SAY("%s\n", jail);
}
