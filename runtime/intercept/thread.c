/* The processor state of a thread beyond its general registers. */
#include "intercept/thread.h"

#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <elf.h>
#include <cpuid.h>
#include <linux/futex.h>
#include <sched.h>

#include "base/guest.h"
#include "base/sys.h"

#define SAVED_COMPONENTS 0xe7
#define AVX_COMPONENTS 0x06
#define MXCSR_OFFSET 24
#define MXCSR_DEFAULT 0x1f80
#define HEADER_OFFSET 512
#define HEADER_SIZE 64

struct thread *current PROGRAM_STATE;

static struct {
    uint64_t fs_base;
    bool can_write_base, has_avx2;
    uint32_t components; /* 0 if the processor has only FXSAVE */
} processor;

static void read_vector_capabilities(void)
{
    uint32_t a, b, c, d;
    __cpuid(1, a, b, c, d);
    if (c & bit_OSXSAVE) {
        __asm__("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
        processor.components = a & SAVED_COMPONENTS;
    }
    processor.has_avx2 = (processor.components & AVX_COMPONENTS) == AVX_COMPONENTS &&
                         __get_cpuid_count(7, 0, &a, &b, &c, &d) && b & bit_AVX2;
}

void thread_read_capabilities(const uint64_t *auxiliary)
{
    for (; *auxiliary; auxiliary += 2)
        processor.can_write_base |= *auxiliary == AT_HWCAP2 && auxiliary[1] & HWCAP2_FSGSBASE;
    read_vector_capabilities();
}

void thread_set_fs_base(uint64_t base)
{
    if (base != processor.fs_base && processor.can_write_base && base < USER_END)
        __asm__ volatile("wrfsbase %0" : : "r"(base));
    else if (base != processor.fs_base)
        sys(arch_prctl, ARCH_SET_FS, base);
    processor.fs_base = base;
}

long thread_arch_prctl(int request, uint64_t argument)
{
    if (request == ARCH_GET_FS)
        return guest_copy((void *)argument, &current->fs_base, 8) ? 0 : -EFAULT;
    if (request != ARCH_SET_FS)
        return -EINVAL;
    if (argument >= USER_END)
        return -EPERM;
    current->fs_base = processor.fs_base = argument;
    return sys(arch_prctl, ARCH_SET_FS, argument);
}

void thread_clone(struct thread *child, const struct call *call)
{
    bool is_clone = call->number == SYS_clone;
    uint64_t flags = is_clone ? call->args[0] : 0;
    *child = *current;
    child->robust_list = NULL;
    child->clear_on_exit = flags & CLONE_CHILD_CLEARTID ? (uint32_t *)call->args[3] : NULL;
    if (is_clone && call->args[1])
        child->context.rsp = call->args[1];
    if (flags & CLONE_SETTLS)
        child->fs_base = call->args[4];
    if (flags & CLONE_THREAD)
        child->signal_stack = (stack_t){0};
}

bool thread_abandon_lock(uint32_t *word, uint32_t owner)
{
    uint32_t value;
    if (!guest_copy(&value, word, 4) || (value & FUTEX_TID_MASK) != owner)
        return false;
    value = (value & FUTEX_WAITERS) | FUTEX_OWNER_DIED;
    return guest_copy(word, &value, 4);
}

/* The lowest bit of an entry marks a priority-inheriting lock. */
static void *without_mark(void *entry)
{
    return (void *)((uint64_t)entry & ~1UL);
}

void thread_visit_robust_list(void (*visit)(uint32_t *word, void *context), void *context)
{
    struct robust_list_head head;
    if (!current->robust_list || !guest_copy(&head, current->robust_list, sizeof head))
        return;
    void *entry = head.list.next, *next;
    for (int i = 0; i < ROBUST_LIST_LIMIT && entry != current->robust_list; i++, entry = next) {
        if (!guest_copy(&next, without_mark(entry), sizeof next))
            break;
        visit(without_mark(entry) + head.futex_offset, context);
    }
    if (head.list_op_pending)
        visit(without_mark(head.list_op_pending) + head.futex_offset, context);
}

static void abandon_own(uint32_t *word, void *wake)
{
    if (thread_abandon_lock(word, current->id))
        ((void (*)(uint32_t *))wake)(word);
}

void thread_leave(void (*wake)(uint32_t *word))
{
    thread_visit_robust_list(abandon_own, wake);
    if (current->clear_on_exit && guest_copy(current->clear_on_exit, &(uint32_t){0}, 4))
        wake(current->clear_on_exit);
}

bool vectors_have_avx2(void)
{
    return processor.has_avx2;
}

void vectors_save(struct vector_state *state)
{
    memset(state->bytes + HEADER_OFFSET, 0, HEADER_SIZE);
    if (processor.components)
        __asm__ volatile("xsave64 %0" : "+m"(*state) : "a"(processor.components), "d"(0));
    else
        __asm__ volatile("fxsave64 %0" : "+m"(*state));
}

void vectors_load(const struct vector_state *state)
{
    if (processor.components)
        __asm__ volatile("xrstor64 %0" : : "m"(*state), "a"(processor.components), "d"(0));
    else
        __asm__ volatile("fxrstor64 %0" : : "m"(*state));
}

void vectors_load_untrusted(struct vector_state *state)
{
    memset(state->bytes + MXCSR_OFFSET + 2, 0, 2);
    memset(state->bytes + HEADER_OFFSET + 1, 0, HEADER_SIZE - 1);
    state->bytes[HEADER_OFFSET] &= processor.components;
    vectors_load(state);
}

void vectors_reset(void)
{
    static const struct vector_state initial = {{
        [0] = 0x7f,
        [1] = 0x03, /* the x87 control word */
        [MXCSR_OFFSET] = MXCSR_DEFAULT & 0xff,
        [MXCSR_OFFSET + 1] = MXCSR_DEFAULT >> 8,
    }};
    vectors_load(&initial);
}
