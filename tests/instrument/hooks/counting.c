/* Counts getppid in all threads, making one of its own each time. */
#include <envfuzz_hook.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_int count;

void envfuzz_after(struct envfuzz_call *call)
{
    count += call->number == SYS_getppid && call->result == getppid();
}

__attribute__((destructor)) static void report(void)
{
    fprintf(stderr, "%d\n", count);
}
