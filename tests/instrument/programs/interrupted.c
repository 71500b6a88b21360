/* The hook raises SIGUSR1 during each getuid. The handlers' own calls must be hooked. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static sigjmp_buf escape;
static volatile int answer;

static void ask(int number)
{
    (void)number;
    answer = getppid();
}

static void jump(int number)
{
    siglongjmp(escape, number);
}

int main(void)
{
    sigaction(SIGUSR1,
              &(struct sigaction){.sa_handler = ask, .sa_flags = SA_RESETHAND | SA_NODEFER}, NULL);
    getuid();
    printf("in the handler %d\n", answer);
    signal(SIGUSR1, jump);
    if (!sigsetjmp(escape, 1)) {
        getuid();
        puts("no signal came");
    }
    printf("after the jump %d\n", getppid());
}
