/* Calls whose every argument strace prints as a number or a string. */
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
    static const char text[] = "a \"quoted\"\tline\\\n, and more than is shown of any buffer";
    char buffer[256];
    getppid();
    syscall(SYS_read, 0, buffer, sizeof buffer);
    syscall(SYS_read, 0, buffer, sizeof buffer);
    syscall(SYS_write, 1, text, sizeof text - 1);
    syscall(SYS_chdir, "no such folder");
    syscall(SYS_chdir, 8L << 40);
    syscall(SYS_symlink, "target", "link");
    syscall(SYS_readlink, "link", buffer, sizeof buffer);
    unlink("link");
    close(dup2(1, 9));
    close(9);
    _exit(0);
}
