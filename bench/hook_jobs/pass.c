/* Passes every call on. It reports their number, which shows that it was really called. */
#include <envfuzz_hook.h>
#include <stdio.h>

static long calls;

enum envfuzz_action envfuzz_before(struct envfuzz_call *call)
{
    (void)call;
    calls++;
    return ENVFUZZ_PASS;
}

#ifdef WATCH
void envfuzz_after(struct envfuzz_call *call)
{
    (void)call;
}
#endif

__attribute__((destructor)) static void report(void)
{
    printf("%ld\n", calls);
}
