/* Loading a program for recording, and logging its initial state. */
#include "record/start.h"

#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/plan.h"
#include "base/report.h"
#include "base/sys.h"
#include "intercept/local.h"
#include "intercept/signals.h"
#include "load/overlay.h"
#include "record/exec.h"
#include "record/identity.h"
#include "record/log.h"
#include "record/notes.h"
#include "record/preempt.h"
#include "record/record.h"
#include "record/signals.h"

#define DEFAULT_STACK (8 * 1024 * 1024UL)
#define AUXILIARY_MINIMUM_SIGNAL_STACK 51

void record_first(int plan_fd, struct invocation invocation)
{
    struct handover handover = {.log_fd = plan_fd, .is_first = true};
    log_open(plan_fd, 0);
    descriptors_start(plan->runtime_fd);
    sys(rt_sigprocmask, SIG_BLOCK, NULL, &handover.blocked_signals, sizeof(uint64_t));
    for (int number = 1; number <= SIGNAL_LIMIT; number++) {
        struct action action = {0};
        sys(rt_sigaction, number, NULL, &action, sizeof action.mask);
        handover.ignored_signals |= action.handler == SIG_IGN ? SIGNAL_BIT(number) : 0;
    }
    struct exec_request request = {AT_FDCWD, 0, plan->program, invocation.arguments,
                                   invocation.environment};
    fail("it cannot be started: [errno %ld]", -exec_program(request, handover));
}

/* The kernel lays the strings end to end. */
static struct bytes join(char **strings)
{
    size_t size = 0;
    for (char **string = strings; *string; string++)
        size += strlen(*string) + 1;
    return (struct bytes){(uint8_t *)*strings, size};
}

static struct bytes with_nul(const char *text)
{
    return (struct bytes){(const uint8_t *)text, strlen(text) + 1};
}

static bool is_passed_on(uint64_t type)
{
    return type == AT_PAGESZ || type == AT_FLAGS || (type >= AT_UID && type <= AT_EGID) ||
           type == AT_HWCAP || type == AT_HWCAP2 || type == AT_CLKTCK || type == AT_SECURE ||
           type == AUXILIARY_MINIMUM_SIGNAL_STACK;
}

static void gather_facts(struct start_facts *facts, const uint64_t *auxiliary)
{
    for (uint64_t *out = facts->auxiliary; auxiliary[0] != AT_NULL; auxiliary += 2) {
        if (is_passed_on(auxiliary[0]))
            *out++ = auxiliary[0], *out++ = auxiliary[1];
        else if (auxiliary[0] == AT_RANDOM)
            memcpy(facts->random, (void *)auxiliary[1], sizeof facts->random);
    }
    struct rlimit limit = {DEFAULT_STACK, 0};
    sys(getrlimit, RLIMIT_STACK, &limit);
    facts->stack_size = limit.rlim_cur;
}

static void resolve_path(int fd, const char *fallback, char path[PATH_LIMIT])
{
    if (!descriptor_path(fd, path))
        memcpy(path, fallback, MIN(strlen(fallback) + 1, PATH_LIMIT - 1));
}

static void open_files(struct launch *launch, int program_fd, const char *name)
{
    static char loader_path[PATH_LIMIT];
    char wanted[PATH_LIMIT];
    require(elf_read(&launch->program, program_fd), "read the program");
    resolve_path(program_fd, name, identity.path);
    launch->program_path = identity.path;
    launch->loader_path = loader_path;
    launch->loader.fd = -1;
    if (!elf_loader_path(&launch->program, wanted))
        return;
    int fd = require(sys(open, wanted, O_RDONLY), "open the program's loader");
    require(elf_read(&launch->loader, fd), "read the program's loader");
    resolve_path(fd, wanted, loader_path);
}

static void log_start(const struct launch *launch)
{
    struct bytes parts[] = {
        [START_PROGRAM] = with_nul(launch->program_path),
        [START_LOADER] = with_nul(launch->loader_path),
        [START_NAME] = launch->name,
        [START_ARGUMENTS] = launch->arguments,
        [START_ENVIRONMENT] = launch->environment,
        [START_FACTS] = {(const uint8_t *)&launch->facts, sizeof launch->facts},
    };
    log_event((struct event){.kind = EVENT_START}, parts, COUNT(parts));
}

static void set_process_name(const char *name)
{
    const char *base = name;
    for (; *name; name++)
        if (*name == '/')
            base = name + 1;
    sys(prctl, PR_SET_NAME, base);
}

void record_after_exec(char *value, struct invocation invocation)
{
    static struct launch launch;
    struct handover handover;
    const char *name = exec_read_handover(value, &handover);
    if (plan_map(handover.log_fd))
        sys_exit(STATUS_FAILURE);
    log_open(handover.log_fd, handover.process);
    descriptors = handover.descriptors;
    threads_start();
    gate_start(record_handlers);
    overlay_start(&event_log.fd, gate_entry);

    launch.name = with_nul(name);
    launch.arguments = join(invocation.arguments);
    launch.environment = join(invocation.environment);
    launch.facts.blocked_signals = handover.blocked_signals;
    launch.facts.ignored_signals = handover.ignored_signals;
    launch.facts.traps_cpuid = gate_trap_instructions(true);
    launch.facts.may_be_narrow = true;
    gather_facts(&launch.facts, invocation.auxiliary);
    open_files(&launch, handover.program_fd, name);
    log_start(&launch);
    local_start(&launch);
    identity.auxiliary = launch.auxiliary;
    sys(close, launch.program.fd);
    sys(close, launch.loader.fd);
    if (handover.is_first)
        notes_at_start();
    set_process_name(name);
    /* Erased, or /proc/self/environ would show the runtime's variable. */
    memset(value - strlen(HANDOVER_VARIABLE), 0, strlen(HANDOVER_VARIABLE) + strlen(value));
    preempt_start();
    record_mirror_mask();
    gate_resume();
}
