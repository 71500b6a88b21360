/* The library's start. libc depends on it, so this runs before every other constructor. */
#include "base/plan.h"
#include "base/sys.h"
#include "base/text.h"
#include "guest/hook/entry.h"
#include "guest/hook/failure.h"
#include "guest/hook/handover.h"
#include "guest/hook/hook.h"
#include "guest/hook/tracer.h"

/* Set by the loader from AT_SECURE. */
extern int __libc_enable_secure;

/* The environment's entry, unless it is missing or empty. prefix ends in "=". */
static char **find_variable(char **environment, const char *prefix)
{
    for (; *environment; environment++)
        if (!strncmp(*environment, prefix, strlen(prefix)))
            return (*environment)[strlen(prefix)] ? environment : NULL;
    return NULL;
}

static void map_plan(void)
{
    struct text path = {0};
    text_add(&path, "%s.plan", objects_own_path());
    long fd = sys(open, path.data, O_RDONLY | O_CLOEXEC);
    long result = is_error(fd) ? fd : plan_map(fd);
    /* dlmopen starts a second copy of this library, which finds the plan in place. */
    if (result && result != -EEXIST)
        give_up("cannot read %s; run env-fuzz instrument again", path.data);
    sys(close, fd);
}

static void start_mode(const char *mode, struct invocation invocation)
{
    bool traces = !strcmp(mode, "trace");
    if (!traces && strcmp(mode, "record") && strcmp(mode, "replay"))
        give_up("ENVFUZZ_MODE is \"%s\", but must be trace, record or replay", mode);
    map_plan();
    if (!traces)
        handover(invocation);
    tracer_start();
}

static __attribute__((constructor)) void start(int count, char **arguments, char **environment)
{
    if (objects_are_hooked())
        return;
    struct invocation invocation = {count, arguments, environment};
    /* A set-user-ID program must not obey whoever runs it. */
    char **mode = __libc_enable_secure ? NULL : find_variable(environment, "ENVFUZZ_MODE=");
    char **hook_path = __libc_enable_secure ? NULL : find_variable(environment, "ENVFUZZ_HOOK=");
    if (mode)
        start_mode(*mode + strlen("ENVFUZZ_MODE="), invocation);
    if (hook_path) {
        objects_start_libc(invocation);
        hook_load(hook_path);
    }
    objects_hook(mode || hook_path ? entry_dispatch : entry_pass);
}
