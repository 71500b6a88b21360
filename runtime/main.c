/* The runtime's entry. Its last environment variable says what it is to do; the other
 * variables and the arguments are the program's. */
#include <fcntl.h>
#include <poll.h>

#include "base/plan.h"
#include "base/sys.h"
#include "fuzz/scheduler/campaign.h"
#include "intercept/thread.h"
#include "probe.h"
#include "record/exec.h"
#include "record/start.h"
#include "debug/single.h"
#include "replay/validate.h"

#define PLAN_VARIABLE "ENVFUZZ_PLAN="
#define CHECK_VARIABLE "ENVFUZZ_CHECK="
#define PROBE_VARIABLE "ENVFUZZ_PROBE="

NORETURN void runtime_main(uint64_t *stack);

__asm__(".globl _start\n"
        "_start: mov %rsp, %rdi\n"
        "        call runtime_main");

static char *value_of(char *variable, const char *name)
{
    return variable && !strncmp(variable, name, strlen(name)) ? variable + strlen(name) : NULL;
}

static long parse_number(const char *digits)
{
    long number = 0;
    for (; *digits && *digits != ','; digits++)
        number = number * 10 + *digits - '0';
    return number;
}

/* Has the kernel kill this process group once Python is gone. See envfuzz/engine/lifeline.py. */
static void hold_lifeline(const char *value)
{
    while (*value && *value != ',')
        value++;
    if (!*value)
        return;
    struct pollfd lifeline = {.fd = parse_number(value + 1)};
    long group = sys(getpid);
    sys(fcntl, lifeline.fd, F_SETOWN, -group);
    if (sys(poll, &lifeline, 1, 0) > 0)
        sys_exit(STATUS_FAILURE);
}

void runtime_main(uint64_t *stack)
{
    struct invocation invocation = {(char **)stack + 1, (char **)stack + stack[0] + 2, NULL};
    char **end = invocation.environment, *value;
    while (*end)
        end++;
    invocation.auxiliary = (uint64_t *)end + 1;
    /* The kernel may have put the vDSO, which nothing uses, where the runtime's memory goes. */
    sys(munmap, PLAN_ADDRESS, RUNTIME_END - PLAN_ADDRESS);
    thread_read_capabilities(invocation.auxiliary);
    char *ours = end[-1];
    end[-1] = NULL;

    if (value_of(ours, PROBE_VARIABLE))
        probe_run();
    if ((value = value_of(ours, CHECK_VARIABLE)))
        validate_log(parse_number(value));
    if ((value = value_of(ours, HANDOVER_VARIABLE)))
        record_after_exec(value, invocation);
    if (!(value = value_of(ours, PLAN_VARIABLE)) || plan_map(parse_number(value))) {
        static const char usage[] = "This is a part of env-fuzz, and does not run by itself.\n";
        sys_write_all(2, usage, sizeof usage - 1);
        sys_exit(STATUS_FAILURE);
    }
    hold_lifeline(value);
    if (plan->mode == MODE_RECORD)
        record_first(parse_number(value), invocation);
    if (plan->mode == MODE_FUZZ)
        campaign_run(parse_number(value));
    replay_single(parse_number(value));
}
