/* Every way to start a process, and then an exec. */
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void report(const char *how, pid_t child)
{
    int status = -1;
    int is_ours = waitpid(child, &status, 0) == child;
    dprintf(1, "%s %d %d\n", how, is_ours, WEXITSTATUS(status));
}

static int cloned(void *status)
{
    return *(int *)status;
}

int main(int count, char **arguments)
{
    if (count > 1)
        return dprintf(1, "started by %s\n", arguments[1]) < 0;
    pid_t child = fork();
    if (!child)
        _exit(3);
    report("fork", child);
    if (!(child = vfork())) {
        execl(arguments[0], arguments[0], "vfork", NULL);
        _exit(9);
    }
    report("vfork", child);
    static char stack[1 << 16];
    report("clone",
           clone(cloned, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, &(int){5}));
    char *spawned[] = {arguments[0], "posix_spawn", NULL};
    posix_spawn(&child, arguments[0], NULL, NULL, spawned, environ);
    report("posix_spawn", child);
    dprintf(1, "missing %d\n", posix_spawn(&child, "./missing", NULL, NULL, spawned, environ));
    dprintf(1, "system %d\n", WEXITSTATUS(system("exit 7")));
    execl(arguments[0], arguments[0], "exec", NULL);
    return 1;
}
