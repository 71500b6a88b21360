/* vfork shares memory, posix_spawn reports a failed exec, and clone3 may be missing. */
#include "runtime/model/check.h"

#include <linux/sched.h>
#include <spawn.h>

int main(void)
{
    static volatile int shared;
    char *command[] = {"/bin/echo", "spawned", NULL};
    pid_t child = vfork();
    if (!child) {
        shared = getpid();
        execv(command[0], command);
    }
    CHECK(shared == child && status_of(child) == 0);
    CHECK(posix_spawn(&child, "/no/such/program", NULL, NULL, command, environ) == ENOENT);
    CHECK(!posix_spawn(&child, command[0], NULL, NULL, command, environ) && status_of(child) == 0);
    read_input();
    child = syscall(SYS_clone3, &(struct clone_args){.exit_signal = SIGCHLD},
                    sizeof(struct clone_args));
    if (!child)
        _exit(3);
    CHECK(child < 0 ? errno == ENOSYS : status_of(child) == 3);
    CHECK(system("echo $$; exit 4") == 4 << 8);
}
