/* Start-up. The allocator must work without it: the loader and other libraries call it earlier. */
#include <dlfcn.h>

#include "guest/heap/access.h"
#include "guest/heap/next.h"
#include "guest/heap/unwind.h"
#include "guest/heap/zones.h"
#include "guest/heap/traces.h"

int __register_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void),
                      void *library);

static char stack[4 * PAGE] __attribute__((aligned(16)));

static __attribute__((constructor)) void start(void)
{
    int saved_errno = errno;
    checker.sweep = zones_sweep;
    checker.allows = access_is_allowed;
    checker.report = access_report;
    checker.stack = stack + sizeof stack;
    traces_start();
    next_find_all();
    next_is_other_allocator();
    __register_atfork(blocks_lock, blocks_unlock, blocks_unlock, NULL);
    madvise(&checker, sizeof checker, CHECKER_ADVICE);
    errno = saved_errno;
}

static __attribute__((destructor)) void finish(void)
{
    if (checker.is_swept)
        return;
    blocks_lock();
    zones_sweep(NULL, 0);
    blocks_unlock();
}

/* A library loaded with RTLD_DEEPBIND would hand our blocks to the C library's free. The call has
 * to be a tail call, since dlopen searches on behalf of whoever it returns to. */
EXPORT __attribute__((optimize("O2"))) void *dlopen(const char *path, int flags)
{
    return NEXT(dlopen)(path, flags & ~RTLD_DEEPBIND);
}

EXPORT int dlclose(void *library)
{
    int result = NEXT(dlclose)(library);
    unwind_forget();
    return result;
}
