/* Unknown calls and requests fail as an older kernel would have them, and nothing else does. */
#include "runtime/model/check.h"

#include <linux/openat2.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/shm.h>

int main(void)
{
    char parameters[120] = {0};
    int one = 1, channel = socket(AF_INET, SOCK_DGRAM, 0);
    struct ifreq interfaces[16];
    struct ifconf list = {sizeof interfaces, {(char *)interfaces}};
    read_input();
    CHECK(syscall(499) < 0 && errno == ENOSYS && syscall(100000) < 0 && errno == ENOSYS);
    CHECK(ioctl(0, 0x7a7a, parameters) < 0 && !ioctl(channel, FIOASYNC, &one));
    CHECK(syscall(SYS_openat2, AT_FDCWD, ".", &(struct open_how){0}, sizeof(struct open_how)) >= 0);
    CHECK(syscall(SYS_io_uring_setup, 1, parameters) >= 0 || errno == ENOSYS || errno == EPERM);
    CHECK(shmget(IPC_PRIVATE, 0, 0) < 0);
    CHECK(write(1, (void *)(long)one, 8) < 0 && errno == EFAULT);
    CHECK(!ioctl(channel, SIOCGIFCONF, &list));
    SAY("%s %d\n", list.ifc_len ? interfaces[0].ifr_name : "", getpid());
}
