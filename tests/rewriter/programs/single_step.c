/* single_step LOG PROGRAM ARG...: writes the address of each instruction that PROGRAM executes. */
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    FILE *log = argc > 2 ? fopen(argv[1], "we") : NULL;
    struct user_regs_struct registers;
    int status;

    if (!log)
        return 2;
    pid_t child = fork();
    if (!child) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execv(argv[2], argv + 2);
        _exit(127);
    }
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
        int signal = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);

        ptrace(PTRACE_GETREGS, child, NULL, &registers);
        fwrite(&registers.rip, sizeof registers.rip, 1, log);
        ptrace(PTRACE_SINGLESTEP, child, NULL, (long)signal);
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
