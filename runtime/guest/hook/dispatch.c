/* Passing a call through the user's hook and the tracer to the kernel. */
#include "guest/hook/dispatch.h"

#include "guest/hook/hook.h"
#include "guest/hook/signals.h"
#include "guest/hook/tracer.h"

#define RET 0xc3

struct fork_site fork_sites[FORK_SITE_LIMIT];

static struct envfuzz_call offer_of(const struct frame *frame, long number)
{
    const uint64_t *args = frame->args;
    return (struct envfuzz_call){.size = sizeof(struct envfuzz_call),
                                 .number = number,
                                 .args = {args[0], args[1], args[2], args[3], args[4], args[5]},
                                 .site = frame->resume};
}

static struct call call_of(const struct envfuzz_call *offer)
{
    const long *args = offer->args;
    return (struct call){
        offer->number, {args[0], args[1], args[2], args[3], args[4], args[5]}, offer->result};
}

static bool has_same_arguments(const struct frame *frame, const struct envfuzz_call *offer)
{
    uint64_t difference = 0;
#pragma GCC unroll 6
    for (unsigned i = 0; i < 6; i++)
        difference |= frame->args[i] ^ offer->args[i];
    return !difference;
}

static bool is_fork(long number)
{
    return number == SYS_clone || number == SYS_clone3 || number == SYS_fork || number == SYS_vfork;
}

/* Takes no lock, since a signal handler may fork. Racing threads at worst claim an entry each. */
static const uint8_t *fork_stub(const uint8_t *resume, long number)
{
    for (unsigned i = 0; i < FORK_SITE_LIMIT; i++) {
        struct fork_site *site = &fork_sites[i];
        if (__sync_bool_compare_and_swap(&site->resume, NULL, resume))
            site->number = number;
        if (site->resume == resume && site->number == number)
            return fork_stubs[i];
    }
    return resume - SYSCALL_SIZE;
}

/* From 2.41 on, glibc cancels a thread only while it waits at libc's own `syscall; ret`. */
static const uint8_t *code_for(const struct frame *frame)
{
    return *frame->resume == RET ? frame->resume - SYSCALL_SIZE : entry_syscall;
}

static long perform(struct call *call, const uint8_t *code)
{
    if (hook_is_loaded() && call->number == SYS_rt_sigaction)
        return signals_set_action(call);
    return entry_perform(call, code);
}

static const uint8_t *finish(struct frame *frame, struct envfuzz_call *offer)
{
    if (hook.after)
        hook_run(hook.after, offer);
    frame->rax = offer->result;
    return frame->resume;
}

static __attribute__((noinline)) const uint8_t *make(struct frame *frame,
                                                     struct envfuzz_call *offer)
{
    struct call call = call_of(offer);
    if (tracer_is_on)
        tracer_announce(&call);
    if (call.number == SYS_rt_sigreturn || is_fork(call.number)) {
        frame->rax = call.number;
        memcpy(frame->args, call.args, sizeof call.args);
        return is_fork(call.number) ? fork_stub(frame->resume, call.number)
                                    : frame->resume - SYSCALL_SIZE;
    }
    const uint8_t *code = code_for(frame);
    offer->result = tracer_is_on ? tracer_perform(&call, perform, code) : perform(&call, code);
    return finish(frame, offer);
}

const uint8_t *dispatch(struct frame *frame)
{
    const uint8_t *in_place = frame->resume - SYSCALL_SIZE;
    if (signals_thread.is_in_hook)
        return in_place;
    struct envfuzz_call offer = offer_of(frame, frame->rax);
    if (hook.before && hook_run(hook.before, &offer) == ENVFUZZ_ANSWER) {
        frame->rax = offer.result;
        return frame->resume;
    }
    /* The site relies on its argument registers, so a call with changed arguments is made here. */
    if (tracer_is_on || hook.after || offer.number == SYS_rt_sigaction ||
        !has_same_arguments(frame, &offer))
        return make(frame, &offer);
    frame->rax = offer.number;
    return in_place;
}

const uint8_t *dispatch_forked(struct frame *frame, const struct fork_site *site)
{
    struct envfuzz_call offer = offer_of(frame, site->number);
    offer.result = frame->rax;
    if (tracer_is_on) {
        struct call call = call_of(&offer);
        tracer_forked(&call);
    }
    return finish(frame, &offer);
}
