/* Signal settings, and the frames that the kernel would put on the program's stack. */
#include "intercept/signals.h"

#include "base/guest.h"

#define RED_ZONE 128
#define AUTODISARM (1U << 31)
#define SMALLEST_SIGNAL_STACK 2048
#define DEEPEST_HANDLER (1UL << 20)
#define USER_SEGMENTS 0x002b000000000033UL
/* Arithmetic, direction and alignment flags: those that a frame may change. */
#define CHANGEABLE_FLAGS 0x40cd5UL
#define DIRECTION_FLAG 0x400UL

/* The kernel's struct rt_sigframe. */
struct frame {
    uint64_t return_address;
    uint64_t flags, link;
    stack_t stack;
    struct context context;
    uint64_t segments, error, trap, old_mask, fault_address;
    struct vector_state *vectors;
    uint64_t reserved[8];
    uint64_t mask;
    siginfo_t info;
};

static struct action first_actions[SIGNAL_LIMIT + 1] PROGRAM_TABLE;
struct action *signal_actions;

#define actions (signal_actions ?: first_actions)

void signals_reset(uint64_t blocked, uint64_t ignored)
{
    for (int number = 1; number <= SIGNAL_LIMIT; number++)
        actions[number] = (struct action){.handler = ignored & SIGNAL_BIT(number) ? SIG_IGN : 0};
    current->signal_mask = blocked;
    current->signal_stack = (stack_t){0};
}

const struct action *signal_action(int number)
{
    return &actions[number];
}

enum disposition signal_disposition(int number)
{
    if (actions[number].handler != SIG_DFL)
        return actions[number].handler == SIG_IGN ? DISPOSITION_IGNORE : DISPOSITION_HANDLE;
    if (number == SIGCHLD || number == SIGCONT || number == SIGURG || number == SIGWINCH)
        return DISPOSITION_IGNORE;
    return number >= SIGSTOP && number <= SIGTTOU ? DISPOSITION_STOP : DISPOSITION_KILL;
}

long signal_sigaction(const struct call *call)
{
    int number = call->args[0];
    void *wanted = (void *)call->args[1], *previous = (void *)call->args[2];
    if (call->args[3] != sizeof(uint64_t) || number < 1 || number > SIGNAL_LIMIT ||
        (wanted && UNBLOCKABLE & SIGNAL_BIT(number)))
        return -EINVAL;
    struct action old = actions[number], new;
    if (wanted) {
        if (!guest_copy(&new, wanted, sizeof new))
            return -EFAULT;
        new.mask &= ~UNBLOCKABLE;
        new.flags = (uint32_t)new.flags;
        actions[number] = new;
    }
    return previous && !guest_copy(previous, &old, sizeof old) ? -EFAULT : 0;
}

long signal_sigprocmask(const struct call *call)
{
    uint64_t old = current->signal_mask, set;
    void *wanted = (void *)call->args[1], *previous = (void *)call->args[2];
    int how = call->args[0];
    if (call->args[3] != sizeof set)
        return -EINVAL;
    if (wanted) {
        if (!guest_copy(&set, wanted, sizeof set))
            return -EFAULT;
        if (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK)
            return -EINVAL;
        set = how == SIG_BLOCK ? old | set : how == SIG_UNBLOCK ? old & ~set : set;
        current->signal_mask = set & ~UNBLOCKABLE;
    }
    return previous && !guest_copy(previous, &old, sizeof old) ? -EFAULT : 0;
}

static bool is_on_signal_stack(void)
{
    const stack_t *stack = &current->signal_stack;
    return !(stack->ss_flags & AUTODISARM) &&
           current->context.rsp - (uint64_t)stack->ss_sp - 1 < stack->ss_size;
}

static void describe_signal_stack(stack_t *out)
{
    const stack_t *stack = &current->signal_stack;
    memset(out, 0, sizeof *out);
    out->ss_sp = stack->ss_sp;
    out->ss_size = stack->ss_size;
    out->ss_flags = stack->ss_flags;
    out->ss_flags |= !stack->ss_size ? SS_DISABLE : is_on_signal_stack() ? SS_ONSTACK : 0;
}

static long set_signal_stack(stack_t stack)
{
    int mode = stack.ss_flags & ~AUTODISARM;
    if (is_on_signal_stack())
        return -EPERM;
    if (mode && mode != SS_DISABLE && mode != SS_ONSTACK)
        return -EINVAL;
    if (mode != SS_DISABLE && stack.ss_size < SMALLEST_SIGNAL_STACK)
        return -ENOMEM;
    stack.ss_flags &= AUTODISARM;
    current->signal_stack = mode == SS_DISABLE ? (stack_t){0} : stack;
    return 0;
}

long signal_sigaltstack(const struct call *call)
{
    void *wanted = (void *)call->args[0], *previous = (void *)call->args[1];
    stack_t old, new;
    describe_signal_stack(&old);
    if (wanted) {
        long result = guest_copy(&new, wanted, sizeof new) ? set_signal_stack(new) : -EFAULT;
        if (result)
            return result;
    }
    return previous && !guest_copy(previous, &old, sizeof old) ? -EFAULT : 0;
}

static bool enter_handler(const struct fault *cause, uint64_t mask_in_force)
{
    int number = cause->info.si_signo;
    struct action *action = &actions[number];
    struct context *context = &current->context;
    stack_t *stack = &current->signal_stack;
    uint64_t top = context->rsp - RED_ZONE;
    if (action->flags & SA_ONSTACK && stack->ss_size && !is_on_signal_stack())
        top = (uint64_t)stack->ss_sp + stack->ss_size;

    struct vector_state vectors = {0};
    struct frame frame;
    memset(&frame, 0, sizeof frame);
    vectors_save(&vectors);
    describe_signal_stack(&frame.stack);
    frame.return_address = action->restorer;
    frame.context = *context;
    frame.segments = USER_SEGMENTS;
    frame.error = cause->error;
    frame.trap = cause->trap;
    frame.fault_address = cause->trap ? (uint64_t)cause->info.si_addr : 0;
    frame.vectors = (void *)ROUND_DOWN(top - sizeof vectors, 64);
    frame.mask = frame.old_mask = current->signal_mask;
    frame.info = cause->info;
    struct frame *place = (void *)(ROUND_DOWN((uint64_t)frame.vectors - sizeof frame, 16) - 8);
    if (!guest_copy(frame.vectors, &vectors, sizeof vectors) ||
        !guest_copy(place, &frame, sizeof frame))
        return false;

    context->rip = (uint64_t)action->handler;
    context->rsp = (uint64_t)place;
    if (cause == &current->fault)
        current->fault_frame = (uint64_t)place;
    context->rdi = number;
    context->rsi = (uint64_t)&place->info;
    context->rdx = (uint64_t)&place->flags;
    context->rax = 0;
    context->flags &= ~DIRECTION_FLAG;
    vectors_reset();
    current->signal_mask = (mask_in_force | action->mask) & ~UNBLOCKABLE;
    if (!(action->flags & SA_NODEFER))
        current->signal_mask |= SIGNAL_BIT(number);
    if (action->flags & SA_RESETHAND)
        action->handler = SIG_DFL;
    if (stack->ss_flags & AUTODISARM)
        *stack = (stack_t){0};
    return true;
}

bool signal_enter_handler(const siginfo_t *info, uint64_t mask_in_force)
{
    return enter_handler(&(struct fault){.info = *info}, mask_in_force);
}

bool signal_enter_fault_handler(void)
{
    int number = current->fault.info.si_signo;
    return signal_disposition(number) == DISPOSITION_HANDLE &&
           !(current->signal_mask & SIGNAL_BIT(number)) &&
           enter_handler(&current->fault, current->signal_mask);
}

bool signal_sigreturn(void)
{
    struct frame frame;
    struct vector_state vectors;
    if (!guest_copy(&frame, (void *)current->context.rsp - 8, offsetof(struct frame, info)) ||
        (frame.vectors && !guest_copy(&vectors, frame.vectors, sizeof vectors)))
        return false;
    frame.context.flags =
        (frame.context.flags & CHANGEABLE_FLAGS) | (current->context.flags & ~CHANGEABLE_FLAGS);
    current->context = frame.context;
    current->signal_mask = frame.mask & ~UNBLOCKABLE;
    set_signal_stack(frame.stack);
    if (frame.vectors)
        vectors_load_untrusted(&vectors);
    else
        vectors_reset();
    return true;
}

int signal_being_handled(struct context *interrupted)
{
    struct frame frame;
    if (current->fault_frame - current->context.rsp > DEEPEST_HANDLER ||
        !guest_copy(&frame, (void *)current->fault_frame, sizeof frame))
        return 0;
    int number = frame.info.si_signo;
    if (frame.segments != USER_SEGMENTS || number < 1 || number > SIGNAL_LIMIT)
        return 0;
    *interrupted = frame.context;
    /* If the handler is installed and unblocked again, the program has recovered by longjmp. */
    bool is_ready =
        actions[number].handler != SIG_DFL && !(current->signal_mask & SIGNAL_BIT(number));
    return is_ready ? 0 : number;
}
