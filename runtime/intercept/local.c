/* Dispatch of the calls that need neither the kernel's answer nor the recording's. */
#include "intercept/local.h"

#include <linux/futex.h>
#include <sys/resource.h>

#include "base/guest.h"
#include "intercept/signals.h"
#include "load/memory.h"

#define INITIAL_FLAGS 0x202

void local_arrive(const struct call *call)
{
    int operation = call->args[1] & FUTEX_CMD_MASK;
    uint32_t *word = (uint32_t *)call->args[0], value;
    if (call->number == SYS_futex && (operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2) &&
        guest_copy(&value, word, sizeof value) && value && !(value & FUTEX_WAITERS))
        guest_copy(word, &(uint32_t){value | FUTEX_WAITERS}, sizeof value);
}

bool local_serve(struct call *call)
{
    const uint64_t *args = call->args;
    switch (call->number) {
    case SYS_munmap:
        call->result = memory_munmap(args[0], args[1]);
        return true;
    case SYS_shmdt:
        call->result = memory_shmdt(args[0]);
        return true;
    case SYS_madvise:
        call->result = memory_madvise(args[0], args[1], args[2]);
        return true;
    case SYS_rt_sigaction:
        call->result = signal_sigaction(call);
        return true;
    case SYS_rt_sigprocmask:
        call->result = signal_sigprocmask(call);
        return true;
    case SYS_sigaltstack:
        call->result = signal_sigaltstack(call);
        return true;
    case SYS_arch_prctl:
        call->result = thread_arch_prctl(args[0], args[1]);
        return true;
    case SYS_set_tid_address:
        current->clear_on_exit = (uint32_t *)args[0];
        call->result = current->id;
        return true;
    case SYS_set_robust_list:
        current->robust_list = (void *)args[0];
        call->result = 0;
        return true;
    default:
        return false;
    }
}

void local_observe(const struct call *call)
{
    bool is_prlimit = call->number == SYS_prlimit64 && !(int)call->args[0];
    const uint64_t *args = call->args + is_prlimit;
    uint64_t limit;
    if ((is_prlimit || call->number == SYS_setrlimit) && (int)args[0] == RLIMIT_STACK && args[1] &&
        guest_copy(&limit, (void *)args[1], sizeof limit))
        memory_set_stack(limit);
}

void local_start(struct launch *launch)
{
    struct entry_point entry = launch_program(launch);
    *current = (struct thread){
        .context = {.rip = entry.instruction, .rsp = entry.stack, .flags = INITIAL_FLAGS},
        .id = current->id,
    };
    signals_reset(launch->facts.blocked_signals, launch->facts.ignored_signals);
    thread_set_fs_base(0);
    vectors_reset();
}
