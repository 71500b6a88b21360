/* Tries each thing that the runtime asks of the kernel and the processor, for `env-fuzz doctor`. */
#include "probe.h"

#include <asm/prctl.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include "base/sys.h"
#include "base/text.h"

static void say(const char *feature, bool is_there)
{
    struct text line = {0};
    text_add(&line, "%s %d\n", feature, is_there);
    sys_write_all(1, line.data, line.size);
}

void probe_run(void)
{
    static char allow = SYSCALL_DISPATCH_FILTER_ALLOW;
    uint32_t action = SECCOMP_RET_KILL_PROCESS;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
    say("dispatch", !sys(prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &allow));
    say("seccomp", !sys(seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &action));
    say("rdtsc", !sys(prctl, PR_SET_TSC, PR_TSC_SIGSEGV));
    say("cpuid", !sys(arch_prctl, ARCH_SET_CPUID, 0));
    say("pagemap", !is_error(sys(open, "/proc/thread-self/pagemap", O_RDONLY)));
    say("reserve",
        !is_error(sys(mmap, SCRATCH_START, 8UL << 30, PROT_READ | PROT_WRITE, flags, -1, 0)));
    sys_exit(0);
}
