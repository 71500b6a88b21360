/* Signals land anywhere in and round a hook, and every other handler jumps out. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>

#define SIGNALS 4000
#define HOOKED_ANSWER 4242

static sigjmp_buf escape;
static volatile int signals, unhooked;

static void ask(void)
{
    if (getppid() != HOOKED_ANSWER)
        unhooked++;
}

static void on_alarm(int number)
{
    ask();
    if (++signals >= SIGNALS)
        signal(number, SIG_IGN);
    if (signals % 2)
        siglongjmp(escape, 1);
}

int main(void)
{
    signal(SIGALRM, on_alarm);
    if (!sigsetjmp(escape, 1))
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, NULL);
    while (signals < SIGNALS)
        ask();
    printf("%d unhooked\n", unhooked);
}
