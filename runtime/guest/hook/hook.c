/* Loading the user's hook. */
#include "guest/hook/hook.h"

#include <dlfcn.h>

#include "base/sys.h"
#include "base/text.h"
#include "guest/hook/failure.h"

/* Before glibc 2.34 these are in a library that the program may not have. */
#pragma weak dlopen
#pragma weak dlsym
#pragma weak dlerror

#define PREFIX "ENVFUZZ_HOOK="

struct hook hook;

/* The program's children inherit the variable, and may start in another directory. */
static const char *make_absolute(char **variable)
{
    static struct text absolute;
    char directory[PATH_LIMIT];
    const char *path = *variable + strlen(PREFIX);
    if (*path != '/' && !is_error(sys(getcwd, directory, sizeof directory))) {
        text_add(&absolute, PREFIX "%s/%s", directory, path);
        *variable = absolute.data;
    }
    return *variable + strlen(PREFIX);
}

void hook_load(char **variable)
{
    if (!dlopen)
        give_up("ENVFUZZ_HOOK needs glibc 2.34 or later, or libdl.so.2 in LD_PRELOAD");
    const char *path = make_absolute(variable);
    int kept = errno;
    void *library = dlopen(path, RTLD_NOW | RTLD_NODELETE);
    if (!library)
        give_up("cannot load ENVFUZZ_HOOK: %s", dlerror());
    hook.before = dlsym(library, "envfuzz_before");
    hook.after = dlsym(library, "envfuzz_after");
    if (!hook_is_loaded())
        give_up("the hook %s defines neither envfuzz_before nor envfuzz_after", path);
    /* Clears the error left by a missing function, so that the program never sees it. */
    dlerror();
    errno = kept;
    hook.errno_offset = (char *)&errno - (char *)__builtin_thread_pointer();
    vectors_prepare();
}
