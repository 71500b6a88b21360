/* Asking the loader for the next definition of a symbol. */
#include "guest/heap/next.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <stdlib.h>

extern struct next __start_nexts[] __attribute__((visibility("hidden")));
extern struct next __stop_nexts[] __attribute__((visibility("hidden")));

void *next_find(struct next *next)
{
    return next->function = dlsym(RTLD_NEXT, next->name);
}

void next_find_all(void)
{
    for (struct next *next = __start_nexts; next < __stop_nexts; next++)
        next_find(next);
    /* An older library lacks some symbols. Clears the error so the program never sees it. */
    dlerror();
}

bool next_is_other_allocator(void)
{
    static enum {
        UNKNOWN,
        NO,
        YES
    } answer;
    Dl_info allocator, library;
    if (answer == UNKNOWN && dladdr(NEXT(free), &allocator) &&
        dladdr(NEXT(gnu_get_libc_version), &library))
        answer = allocator.dli_fbase == library.dli_fbase ? NO : YES;
    return answer == YES;
}
