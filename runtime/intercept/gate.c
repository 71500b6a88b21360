/* Classifying and dispatching the traps that take the program into the runtime. */
#include "intercept/gate.h"

#include <asm/prctl.h>
#include <cpuid.h>
#include <linux/audit.h>
#include <sys/prctl.h>

#include "base/guest.h"
#include "base/plan.h"
#include "base/report.h"
#include "base/sys.h"
#include "intercept/breakpoints.h"
#include "load/overlay.h"

#define KERNEL_SA_RESTORER 0x04000000
#define CODE_USER_DISPATCH 2
#define PAGE_FAULT_WRITE 2
#define PAGE_FAULT_FETCH 16
#define PLAIN_FLAGS 0x202

extern const char runtime_text_start[], runtime_text_end[];
void gate_signal_return(void);

struct gate_handlers gate_handlers;
void (*gate_diverting)(void), (*gate_leaving)(void);
void *gate_stack;
static bool cpuid_traps;

void gate_serve_call(void)
{
    struct call call = thread_call();
    if (call.number != SYS_mmap && call.number != SYS_mprotect && call.number != SYS_munmap)
        overlay_settle();
    gate_handlers.call(&call);
}

static bool serve_instruction(void)
{
    static const struct {
        uint8_t size, bytes[3];
    } encodings[] = {
        [INSTRUCTION_RDTSC] = {2, {0x0f, 0x31}},
        [INSTRUCTION_RDTSCP] = {3, {0x0f, 0x01, 0xf9}},
        [INSTRUCTION_CPUID] = {2, {0x0f, 0xa2}},
    };
    struct context *c = &current->context;
    for (size_t i = 0; i < COUNT(encodings); i++) {
        uint8_t code[3], size = encodings[i].size;
        if (!guest_copy(code, (void *)c->rip, size) || memcmp(code, encodings[i].bytes, size))
            continue;
        uint64_t registers[4] = {c->rax, c->rbx, c->rcx, c->rdx};
        gate_handlers.instruction(i, registers);
        c->rax = registers[0], c->rbx = registers[1], c->rcx = registers[2], c->rdx = registers[3];
        c->rip += size;
        if (gate_handlers.after_instruction)
            gate_handlers.after_instruction();
        return true;
    }
    return false;
}

static void serve_fault(void)
{
    const siginfo_t *info = &current->fault.info;
    if (info->si_signo != SIGSEGV || info->si_code != SI_KERNEL || !serve_instruction())
        gate_handlers.fault();
}

bool gate_is_runtime(uint64_t address)
{
    return address >= (uint64_t)runtime_text_start && address < (uint64_t)runtime_text_end;
}

void gate_divert(ucontext_t *interrupted, void (*next)(void))
{
    greg_t *registers = interrupted->uc_mcontext.gregs;
    memcpy(&current->context, registers, sizeof current->context);
    registers[REG_RIP] = (greg_t)gate_run;
    registers[REG_RDI] = (greg_t)next;
    registers[REG_EFL] = PLAIN_FLAGS;
    if (gate_diverting)
        gate_diverting();
}

static bool may_try_again(uint64_t address, uint64_t error)
{
    __auto_type handler =
        error & PAGE_FAULT_WRITE ? gate_handlers.write_fault : gate_handlers.read_fault;
    return handler && !(error & PAGE_FAULT_FETCH) && handler(address);
}

static void on_signal(int number, siginfo_t *info, ucontext_t *interrupted)
{
    greg_t *registers = interrupted->uc_mcontext.gregs;
    uint64_t place = registers[REG_RIP], target;
    if (number == SIGTRAP && ((gate_handlers.trap && gate_handlers.trap(interrupted)) ||
                              breakpoints_on_trap(interrupted)))
        return;
    if (!(TRAP_SIGNALS & SIGNAL_BIT(number)) || info->si_code <= 0 ||
        (number == SIGTRAP && info->si_code == TRAP_TRACE)) {
        gate_handlers.signal(info, interrupted);
    } else if (number == SIGSYS && info->si_code == CODE_USER_DISPATCH) {
        if (info->si_arch == AUDIT_ARCH_X86_64)
            registers[REG_RCX] = place, registers[REG_RIP] = (greg_t)gate_entry;
        else
            registers[REG_RAX] = -ENOSYS;
    } else if (number == SIGSEGV && info->si_code == SEGV_ACCERR &&
               may_try_again((uint64_t)info->si_addr, registers[REG_ERR])) {
        return;
    } else if (place >= (uint64_t)guest_access_start && place < (uint64_t)guest_access_end) {
        registers[REG_RIP] = (greg_t)guest_access_failed;
    } else if (gate_is_runtime(place)) {
        fail("the runtime failed with signal %d at offset 0x%lx (address 0x%lx)", number,
             place - RUNTIME_START, (uint64_t)info->si_addr);
    } else if (number == SIGTRAP && (target = overlay_trap_target(place - 1))) {
        registers[REG_RIP] = target;
    } else {
        current->fault = (struct fault){*info, registers[REG_ERR], registers[REG_TRAPNO]};
        gate_divert(interrupted, serve_fault);
    }
}

static void set_action(int number, void *handler, uint64_t flags, uint64_t mask)
{
    uint64_t action[] = {(uint64_t)handler, flags | KERNEL_SA_RESTORER,
                         (uint64_t)gate_signal_return, mask};
    sys(rt_sigaction, number, action, NULL, sizeof mask);
}

void gate_catch(int number, uint64_t flags)
{
    /* A handler may itself fault, on a page that a snapshot protects. */
    if (TRAP_SIGNALS & SIGNAL_BIT(number))
        flags |= SA_NODEFER;
    /* SIGVTALRM kills a stuck executor, which may be stuck in a handler. SIGPROF samples it. */
    uint64_t timers = SIGNAL_BIT(SIGVTALRM) | SIGNAL_BIT(SIGPROF);
    uint64_t unblocked = TRAP_SIGNALS | (plan->mode == MODE_FUZZ ? timers : 0);
    set_action(number, on_signal, flags | SA_SIGINFO | SA_ONSTACK, ~unblocked);
}

void gate_release(int number, void (*disposition)(int), uint64_t flags)
{
    set_action(number, disposition, flags, 0);
}

void gate_use_signal_stack(void *base, size_t size)
{
    stack_t stack = {.ss_sp = base, .ss_size = size};
    require(sys(sigaltstack, &stack, NULL), "set a signal stack");
}

void gate_arm(void)
{
    long result = sys(prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, runtime_text_start,
                      runtime_text_end - runtime_text_start, NULL);
    if (result)
        fail("this kernel lacks Syscall User Dispatch: env-fuzz needs Linux 5.11 or later");
}

void gate_start(struct gate_handlers handlers)
{
    gate_handlers = handlers;
    for (int number = 1; number < 32; number++)
        if (TRAP_SIGNALS & SIGNAL_BIT(number))
            gate_catch(number, SA_RESTART);
    uint64_t traps = TRAP_SIGNALS;
    sys(rt_sigprocmask, SIG_UNBLOCK, &traps, NULL, sizeof traps);
    gate_arm();
}

bool gate_trap_instructions(bool cpuid)
{
    require(sys(prctl, PR_SET_TSC, PR_TSC_SIGSEGV), "trap rdtsc");
    cpuid_traps = !sys(arch_prctl, ARCH_SET_CPUID, !cpuid) && cpuid;
    return cpuid_traps;
}

bool gate_traps_cpuid(void)
{
    return cpuid_traps;
}

/* Hides the features whose results cannot be recorded, such as rdrand and TSX. */
static void read_cpuid(uint32_t leaf, uint32_t subleaf, uint32_t out[4])
{
    if (cpuid_traps)
        sys(arch_prctl, ARCH_SET_CPUID, 1);
    __cpuid_count(leaf, subleaf, out[0], out[1], out[2], out[3]);
    if (cpuid_traps)
        sys(arch_prctl, ARCH_SET_CPUID, 0);
    if (leaf == 1)
        out[2] &= ~bit_RDRND;
    if (leaf == 7 && subleaf == 0) {
        out[1] &= ~(bit_RDSEED | bit_RTM | bit_HLE);
        out[2] &= ~(bit_RDPID | bit_WAITPKG);
    }
}

void gate_execute(enum instruction instruction, uint64_t registers[4])
{
    if (instruction == INSTRUCTION_CPUID) {
        uint32_t out[4];
        read_cpuid(registers[0], registers[2], out);
        for (size_t i = 0; i < COUNT(out); i++)
            registers[i] = out[i];
        return;
    }
    gate_timestamp(instruction, sys_now(), registers);
}

void gate_timestamp(enum instruction instruction, uint64_t now, uint64_t registers[4])
{
    registers[0] = (uint32_t)now;
    registers[3] = now >> 32;
    if (instruction == INSTRUCTION_RDTSCP)
        registers[2] = 0;
}
