/* Handlers that return, jump out, interrupt a wait, run once, and run on their own stack. */
#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>

static sigjmp_buf escape;
static volatile int value, on_own_stack;
static char own_stack[1 << 16];

static void note(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    value = info->si_value.sival_int;
    on_own_stack = (size_t)((char *)__builtin_frame_address(0) - own_stack) < sizeof own_stack;
}

static void jump(int number)
{
    siglongjmp(escape, number);
}

static void nothing(int number)
{
    (void)number;
}

int main(void)
{
    struct sigaction seen, once = {.sa_sigaction = note};
    once.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND;
    sigaltstack(&(stack_t){.ss_sp = own_stack, .ss_size = sizeof own_stack}, NULL);
    sigaction(SIGUSR1, &once, NULL);
    sigqueue(getpid(), SIGUSR1, (union sigval){.sival_int = 42});
    sigaction(SIGUSR1, NULL, &seen);
    printf("value %d, own stack %d, reset %d\n", value, on_own_stack, seen.sa_handler == SIG_DFL);

    signal(SIGSEGV, jump);
    sigaction(SIGSEGV, NULL, &seen);
    printf("handler %d, flags %x\n", seen.sa_handler == jump, seen.sa_flags);
    if (!sigsetjmp(escape, 1))
        *(volatile int *)(long)(value - 42) = 1;

    int ends[2];
    char byte;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = nothing}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL);
    int is_interrupted = !pipe(ends) && read(ends[0], &byte, 1) < 0 && errno == EINTR;
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    printf("interrupted %d\n", is_interrupted);
}
