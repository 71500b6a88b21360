/* Closing stderr, closing every descriptor and dup2 onto each leave the recorder undisturbed. */
#include "runtime/model/check.h"

int main(int argc, char **argv)
{
    if (argc > 1)
        return SAY("%d\n", getpid()) < 0;
    read_input();
    CHECK(!close(2));
    for (int fd = 3; fd < 1020; fd++)
        CHECK(close(fd) < 0 && errno == EBADF && dup2(1, fd) == fd && !close(fd));
    CHECK(!syscall(SYS_close_range, 3, ~0U, 0) && dup2(1, 900) == 900);
    dprintf(900, "%d\n", getpid());
    pid_t child = fork();
    if (!child)
        execl(argv[0], argv[0], "again", NULL);
    CHECK(status_of(child) == 0);
}
