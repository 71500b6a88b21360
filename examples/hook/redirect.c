/* A hook that changes, answers and watches calls: the program opens $TO wherever it asks for $FROM,
 * may delete nothing, and has its failures to open a file logged. */
#include <envfuzz_hook.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

static const char *from, *to;

/* A constructor runs before the first call is hooked. */
__attribute__((constructor)) static void read_settings(void)
{
    from = getenv("FROM");
    to = getenv("TO");
}

enum envfuzz_action envfuzz_before(struct envfuzz_call *call)
{
    if (call->number == SYS_unlink || call->number == SYS_unlinkat || call->number == SYS_rmdir) {
        call->result = -EROFS;
        return ENVFUZZ_ANSWER;
    }
    if (call->number == SYS_openat && from && to && !strcmp((const char *)call->args[1], from))
        call->args[1] = (long)to;
    return ENVFUZZ_PASS;
}

void envfuzz_after(struct envfuzz_call *call)
{
    if (call->number == SYS_openat && call->result < 0)
        fprintf(stderr, "hook: %s: errno %ld\n", (const char *)call->args[1], -call->result);
}
