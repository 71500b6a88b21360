/* Answers getppid, turns getpgrp into getpid, changes results, and raises a signal in getuid. */
#include <envfuzz_hook.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

static long last_child;

enum envfuzz_action envfuzz_before(struct envfuzz_call *call)
{
    if (call->number == SYS_getuid)
        raise(SIGUSR1);
    if (call->number == SYS_getpgrp)
        call->number = SYS_getpid;
    if (call->number != SYS_getppid || !ENVFUZZ_CALL_HAS(call, site))
        return ENVFUZZ_PASS;
    /* This fails and sets errno, and the real getppid does not come back here. */
    close(-1);
    call->result = getppid() > 0 ? 4242 : 0;
    return ENVFUZZ_ANSWER;
}

void envfuzz_after(struct envfuzz_call *call)
{
    if (call->number == SYS_vfork)
        last_child = call->result;
    if (call->number == SYS_getgid)
        call->result = last_child;
    if (call->number == SYS_getegid)
        call->result = 77;
}
