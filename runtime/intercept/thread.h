/* A thread of the program, as the runtime sees it while it waits at the gate. */
#pragma once
#include "base/call.h"

/* In the order of the kernel's struct sigcontext. intercept/entry.S hard-codes the offsets. */
struct context {
    uint64_t r8, r9, r10, r11, r12, r13, r14, r15;
    uint64_t rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip, flags;
};

struct fault {
    siginfo_t info;
    uint64_t error, trap;
};

/* The vector registers are not here: they stay in the processor while the runtime runs. */
struct thread {
    struct context context;
    uint64_t fs_base;
    uint64_t signal_mask;
    stack_t signal_stack;
    uint32_t id;
    uint32_t *clear_on_exit;
    void *robust_list;
    struct fault fault;
    uint64_t fault_frame; /* of the latest fault that a handler was entered for */
};

/* One thread runs at a time, so one pointer serves all. */
extern struct thread *current;

/* The call at which the current thread waits. */
static inline struct call thread_call(void)
{
    const struct context *c = &current->context;
    return (struct call){(int)c->rax, {c->rdi, c->rsi, c->rdx, c->r10, c->r8, c->r9}, 0};
}

/* From the auxiliary vector that the kernel gave the runtime. */
void thread_read_capabilities(const uint64_t *auxiliary);
void thread_set_fs_base(uint64_t base);
/* Of arch_prctl's requests only those for the thread pointer are honoured. */
long thread_arch_prctl(int request, uint64_t argument);
/* Initialises the child of the current thread's clone, fork or vfork, before the call returns. */
void thread_clone(struct thread *child, const struct call *call);
/* Visits the futex of each robust mutex that the current thread has, or is about to take. */
void thread_visit_robust_list(void (*visit)(uint32_t *word, void *context), void *context);
/* Marks it as left by an owner that has died. False if that thread does not have it. */
bool thread_abandon_lock(uint32_t *word, uint32_t owner);
/* What the kernel does to memory when a thread exits. */
void thread_leave(void (*wake)(uint32_t *word));

/* x87, SSE, AVX and AVX-512 state, in the standard XSAVE format. */
struct vector_state {
    uint8_t bytes[2688 + 64];
} __attribute__((aligned(64)));

bool vectors_have_avx2(void);
void vectors_save(struct vector_state *state);
void vectors_load(const struct vector_state *state);
/* Loads a state that the program could have damaged. */
void vectors_load_untrusted(struct vector_state *state);
void vectors_reset(void);

/* Tells the call at which the current thread waits from others. The stack pointer stands for the
 * chain of its callers. */
static inline uint64_t site_of_call(void)
{
    const struct context *c = &current->context;
    return hash_step(hash_step(c->rax, c->rsp), c->rip);
}
