/* A handler uses a buffer that main replaces, with the signal blocked only if FIXED. The signal is
 * a timer's, a child's with FROM_CHILD, or anybody's with FROM_OUTSIDE. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static int *volatile buffer;
static volatile sig_atomic_t has_rung;

static void on_signal(int number)
{
    *buffer = number;
    has_rung = 1;
}

static void ask_for_signal(void)
{
#if defined FROM_CHILD
    if (!fork()) {
        usleep(100000);
        _exit(kill(getppid(), SIGALRM));
    }
#elif !defined FROM_OUTSIDE
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 100000}}, NULL);
#endif
}

static void replace_buffer(void)
{
    int *old = buffer;
    buffer = NULL;
    free(old);
    buffer = malloc(sizeof *buffer);
}

int main(void)
{
    sigset_t alarm_only, open;
    sigemptyset(&alarm_only);
    sigaddset(&alarm_only, SIGALRM);
    buffer = malloc(sizeof *buffer);
    signal(SIGALRM, on_signal);
    ask_for_signal();
    for (int i = 0; i < 10; i++) {
#ifdef FIXED
        sigprocmask(SIG_BLOCK, &alarm_only, &open);
        replace_buffer();
        sigprocmask(SIG_SETMASK, &open, NULL);
#else
        replace_buffer();
#endif
    }
    sigprocmask(SIG_BLOCK, &alarm_only, &open);
    dprintf(1, "%d\n", getpid());
    while (!has_rung)
        sigsuspend(&open);
    wait(NULL);
}
