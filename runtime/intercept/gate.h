/* The ways from the program into the runtime: patched sites, Syscall User Dispatch, trapped
 * instructions and faults. All end in a handler on the runtime's stack, outside any signal
 * handler, with the program's registers in current->context. */
#pragma once
#include <ucontext.h>

#include "base/call.h"
#include "intercept/thread.h"

#define GATE_STACK_SIZE (256 * 1024UL)
#define SYSCALL_SIZE 2
#define SIGNAL_BIT(number) (1UL << ((number) - 1))
/* The runtime needs these signals, so they are never blocked in the kernel. */
#define TRAP_SIGNALS                                                                               \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) |          \
     SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))

struct gate_handlers {
    /* Leaves the result in rax. */
    void (*call)(struct call *call);
    /* registers are rax, rbx, rcx and rdx, to be changed in place. */
    void (*instruction)(enum instruction instruction, uint64_t registers[4]);
    /* Runs once the instruction has been stepped over. May be NULL. */
    void (*after_instruction)(void);
    /* Handles current->fault. */
    void (*fault)(void);
    /* The rest run in signal context. */
    void (*signal)(siginfo_t *info, ucontext_t *interrupted);
    /* Sees each SIGTRAP first, and returns true if it has handled it. May be NULL. */
    bool (*trap)(ucontext_t *interrupted);
    /* True if the access may now be tried again. May be NULL. */
    bool (*write_fault)(uint64_t address);
    bool (*read_fault)(uint64_t address);
};

extern struct gate_handlers gate_handlers;
/* For a debugger. The first is called by gate_divert, and the second before the program goes on. */
extern void (*gate_diverting)(void), (*gate_leaving)(void);
/* The top of the stack that handlers run on. */
extern void *gate_stack;

/* The caller provides current, gate_stack and a signal stack. */
void gate_start(struct gate_handlers handlers);
/* Gives the calling kernel thread a stack for signal handlers. */
void gate_use_signal_stack(void *base, size_t size);
/* Turns on Syscall User Dispatch, which each new thread and process starts without. */
void gate_arm(void);
/* Makes rdtsc trap, and cpuid if asked. False if the processor cannot trap cpuid. */
bool gate_trap_instructions(bool cpuid);
bool gate_traps_cpuid(void);
/* Runs the instruction for real. */
void gate_execute(enum instruction instruction, uint64_t registers[4]);
/* The program sees a counter that runs at 1 GHz, on processor 0. */
void gate_timestamp(enum instruction instruction, uint64_t now, uint64_t registers[4]);
/* Has the kernel pass a signal to gate_handlers.signal, or else ignore or default it. */
void gate_catch(int number, uint64_t flags);
void gate_release(int number, void (*disposition)(int), uint64_t flags);
bool gate_is_runtime(uint64_t address);
/* From a signal handler: saves the program's registers, and runs next when the handler returns. */
void gate_divert(ucontext_t *interrupted, void (*next)(void));

void gate_entry(void);
/* Passes the call at which the current thread waits to the handler. */
void gate_serve_call(void);
/* Runs the program from current->context. */
NORETURN void gate_resume(void);
/* Runs a function at the top of gate_stack, and then the program. */
NORETURN void gate_run(void (*function)(void));
