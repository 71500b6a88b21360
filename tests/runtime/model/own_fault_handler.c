/* The program's SIGSEGV handler runs, on its own stack, and can mend the fault or overflow. */
#include "runtime/model/check.h"

#include <setjmp.h>

static char stack[65536], *page;
static sigjmp_buf escape;

static void handle(int number, siginfo_t *info, void *context)
{
    CHECK(number == SIGSEGV && (char *)&context > stack && (char *)&context < stack + sizeof stack);
    if (info->si_addr != page + 5)
        siglongjmp(escape, 1);
    CHECK(info->si_code == SEGV_ACCERR && !mprotect(page, 4096, PROT_READ | PROT_WRITE));
}

static int overflow(volatile char *previous)
{
    volatile char frame[4000];
    frame[0] = *previous;
    return frame[0] ? overflow(frame) + frame[0] : 0;
}

int main(void)
{
    read_input();
    CHECK(!sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL));
    CHECK(!sigaction(
        SIGSEGV, &(struct sigaction){.sa_sigaction = handle, .sa_flags = SA_SIGINFO | SA_ONSTACK},
        NULL));
    page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ((volatile char *)page)[5] = 1;
    if (!sigsetjmp(escape, 1))
        return overflow(page + 5);
    SAY("%d\n", getpid());
}
