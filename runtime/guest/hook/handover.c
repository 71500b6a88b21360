/* Starting env-fuzz in the program's place. envfuzz/cli/handover.py is the other side. */
#include "guest/hook/handover.h"

#include <alloca.h>

#include "base/plan.h"
#include "base/sys.h"
#include "guest/hook/failure.h"

/* Python must not load the program's libraries, so each variable travels under another name. */
#define DISGUISE "ENVFUZZ_GIVEN_"
#define COMMAND_LIMIT 16

void handover(struct invocation invocation)
{
    char program[PATH_LIMIT] = {0};
    sys(readlink, "/proc/self/exe", program, sizeof program - 1);

    /* The plan's program is a whole command: strings, up to an empty one. */
    const char *arguments[COMMAND_LIMIT + invocation.count + 2];
    size_t count = 0;
    for (const char *word = plan->program; *word && count < COMMAND_LIMIT; word += strlen(word) + 1)
        arguments[count++] = word;
    arguments[count++] = program;
    memcpy(&arguments[count], invocation.arguments, (invocation.count + 1) * sizeof(char *));

    for (char **variable = invocation.environment; *variable; variable++) {
        if (strncmp(*variable, "LD_", strlen("LD_")))
            continue;
        size_t size = strlen(*variable) + 1;
        char *disguised = alloca(strlen(DISGUISE) + size);
        memcpy(disguised, DISGUISE, strlen(DISGUISE));
        memcpy(disguised + strlen(DISGUISE), *variable, size);
        *variable = disguised;
    }
    long error = -sys(execve, plan->program, arguments, invocation.environment);
    give_up("cannot start env-fuzz by %s: %s; run env-fuzz instrument again", plan->program,
            error < ERROR_LIMIT && plan->errors[error] ? plan->errors[error] : "unknown error");
}
