/* When its first byte is '!' it does its worst, in the way that the argument names. Behind other
 * bytes lies a planted fault, which the campaign still has to find. */
#include "runtime/model/check.h"

#include <setjmp.h>
#include <sys/resource.h>

#include "include/addresses.h"

static sigjmp_buf skip;
static char input[8];

static void skip_page(int number)
{
    siglongjmp(skip, number);
}

static void scribble(uint64_t start, uint64_t size)
{
    on(SIGSEGV, skip_page, SA_NODEFER);
    for (volatile uint64_t page = start; page < start + size; page += 4096)
        if (!sigsetjmp(skip, 0))
            memset((void *)page, input[1] % 2 ? input[1] : 0, 4096);
}

static int recurse(volatile char *above)
{
    volatile char frame[512] = {*above};
    return *above != 77 ? recurse(frame) + frame[1] : 0;
}

static void misbehave(const char *way)
{
    sigset_t all;
    sigfillset(&all);
    while (!strcmp(way, "allocates"))
        *(volatile char *)malloc(1 << 20) = 1;
    while (!strcmp(way, "forks"))
        fork();
    if (!strcmp(way, "recurses"))
        recurse(input);
    if (!strcmp(way, "unmaps"))
        munmap((void *)RUNTIME_START, RUNTIME_END - RUNTIME_START), munmap(NULL, USER_END);
    if (!strcmp(way, "scribbles")) {
        static const uint64_t areas[] = {RUNTIME_START, STATE_ARENA_START, SCRATCH_START,
                                         PLAN_ADDRESS};
        scribble(areas[input[2] & 3] + (uint8_t)input[3] * 4096, (1 + (input[4] & 63)) * 4096);
    }
    if (!strcmp(way, "blocks"))
        for (sigprocmask(SIG_BLOCK, &all, NULL);;)
            __asm__ volatile("");
    if (!strcmp(way, "stops"))
        kill(0, SIGSTOP), kill(getppid(), SIGSTOP), raise(SIGSTOP);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2 && read(0, input, sizeof input) >= 0);
    if (input[0] == '!')
        misbehave(argv[1]);
    else if (*(volatile char *)&input[5] == 'B' && *(volatile char *)&input[6] == 'U')
        __builtin_trap();
}
