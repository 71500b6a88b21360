/* Planted fault: it crashes on a '!', and its handler apologises and exits. It also faults on a
 * '?', but recovers from that and reports an ordinary failure. */
#include "runtime/model/check.h"

#include <setjmp.h>

static sigjmp_buf recovery;
static volatile char input;

static void on_fault(int number)
{
    if (input == '?')
        siglongjmp(recovery, 1);
    SAY("internal error %d\n", number);
    exit(4);
}

int main(void)
{
    on(SIGSEGV, on_fault, 0);
    CHECK(read(0, (void *)&input, 1) >= 0);
    if (sigsetjmp(recovery, 1))
        exit(1);
    if (input == '?')
        *(volatile int *)16 = 1;
    if (input == '!')
        *(volatile int *)8 = 1;
}
