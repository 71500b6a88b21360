/* The seccomp allow-list and the resource limits. */
#include "replay/contain.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/plan.h"
#include "base/report.h"
#include "base/sys.h"
#include "load/mappings.h"
#include "model/mm/mapping.h"

/* More than the runtime reserves for itself, nearly all of it untouched. */
#define RUNTIME_ALLOWANCE (3UL << 30)
#define ANY (-1L)

struct filter {
    size_t count;
    struct sock_filter code[160];
};

static void emit(struct filter *filter, uint16_t code, uint32_t value, uint8_t skip_if_different)
{
    filter->code[filter->count++] = (struct sock_filter){code, 0, skip_if_different, value};
}

static void expect(struct filter *filter, size_t offset, uint32_t value, uint8_t skip)
{
    emit(filter, BPF_LD | BPF_W | BPF_ABS, offset, 0);
    emit(filter, BPF_JMP | BPF_JEQ | BPF_K, value, skip);
}

static void insist(struct filter *filter, size_t offset, uint32_t value)
{
    expect(filter, offset, value, 0);
    filter->code[filter->count - 1].jt = 1;
    emit(filter, BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS, 0);
}

static void allow(struct filter *filter, int number, long first_argument)
{
    expect(filter, offsetof(struct seccomp_data, nr), number, first_argument == ANY ? 1 : 3);
    if (first_argument != ANY)
        expect(filter, offsetof(struct seccomp_data, args), first_argument, 1);
    emit(filter, BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0);
}

void contain(void)
{
    /* The only descriptors to map or read are the plan and the binaries, opened read-only. */
    static const int unrestricted[] = {
        SYS_rt_sigreturn,  SYS_mprotect,  SYS_clock_gettime, SYS_mmap,       SYS_munmap,
        SYS_madvise,       SYS_mremap,    SYS_arch_prctl,    SYS_pread64,    SYS_futex,
        SYS_wait4,         SYS_setitimer, SYS_poll,          SYS_exit_group, SYS_timer_create,
        SYS_timer_settime, SYS_mincore,   SYS_sysinfo,
    };
    struct filter filter = {0};
    insist(&filter, offsetof(struct seccomp_data, arch), AUDIT_ARCH_X86_64);
    insist(&filter, offsetof(struct seccomp_data, instruction_pointer) + 4, RUNTIME_START >> 32);
    for (size_t i = 0; i < COUNT(unrestricted); i++)
        allow(&filter, unrestricted[i], ANY);
    allow(&filter, SYS_write, plan->report_fd);
    for (int fd = 1; fd <= 2 && plan->verbosity >= VERBOSITY_OUTPUT; fd++)
        allow(&filter, SYS_write, fd);
    if (plan->inspects)
        allow(&filter, SYS_read, 0);
    allow(&filter, SYS_clone, SIGCHLD);
    allow(&filter, SYS_clone, SIGCHLD | CLONE_PARENT);
    allow(&filter, SYS_setrlimit, RLIMIT_DATA);
    allow(&filter, SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH);
    allow(&filter, SYS_prctl, PR_SET_PDEATHSIG);
    allow(&filter, SYS_prctl, PR_SET_TSC);
    emit(&filter, BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS, 0);

    struct sock_fprog program = {filter.count, filter.code};
    require(sys(setrlimit, RLIMIT_CORE, &(struct rlimit){0}), "turn core dumps off");
    require(sys(prctl, PR_SET_NO_NEW_PRIVS, 1), "give up privileges");
    require(sys(seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program),
            "install the seccomp filter, without which nothing is replayed");
}

void contain_memory(void)
{
    uint64_t size = mappings_writable_size() + MEMORY_ALLOWANCE + RUNTIME_ALLOWANCE;
    /* This fails only if the user's own limit is lower. */
    sys(setrlimit, RLIMIT_DATA, (&(struct rlimit){size, size}));
}
