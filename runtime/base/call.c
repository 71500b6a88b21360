/* Looking calls up in the tables. */
#include "base/call.h"

#include <linux/ioctl.h>
#include <sched.h>

#include "base/guest.h"
#include "base/plan.h"

const struct call_row *call_row(long number)
{
    static const struct call_row unlisted = {.argument_count = 6};
    bool listed = (unsigned long)number < CALL_LIMIT && plan->calls[number].name;
    return listed ? &plan->calls[number] : &unlisted;
}

uint32_t call_request_value(const struct call *call)
{
    return call->args[call->number == SYS_prctl ? 0 : 1];
}

const struct request_row *call_request(const struct call *call)
{
    uint64_t wanted = (uint64_t)call->number << 32 | call_request_value(call);
    for (size_t low = 0, high = plan->request_count; low < high;) {
        const struct request_row *row = &plan->requests[(low + high) / 2];
        uint64_t key = (uint64_t)row->call << 32 | row->value;
        if (key == wanted)
            return row;
        if (key < wanted)
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    }
    return NULL;
}

long call_refusal(const struct call *call)
{
    enum treatment treatment = call_row(call->number)->treatment;
    if (treatment == TREATMENT_UNLISTED || treatment == TREATMENT_DECLINED)
        return -ENOSYS;
    if (call->number != SYS_ioctl && call->number != SYS_fcntl && call->number != SYS_prctl)
        return 0;
    const struct request_row *row = call_request(call);
    uint32_t value = call_request_value(call);
    bool describes_itself = call->number == SYS_ioctl && _IOC_DIR(value) && _IOC_SIZE(value);
    if (row ? row->direction != DIRECTION_FAIL : describes_itself)
        return 0;
    return call->number == SYS_ioctl ? -ENOTTY : -EINVAL;
}

struct argument call_argument(const struct call *call, unsigned index)
{
    struct argument argument = call_row(call->number)->arguments[index];
    if (argument.type != ARGUMENT_REQUEST)
        return argument;
    const struct request_row *row = call_request(call);
    if (row) {
        argument.direction = row->direction & DIRECTION_INOUT;
        argument.unit = row->size;
    } else if (call->number == SYS_ioctl) {
        uint32_t value = call_request_value(call);
        argument.direction = (_IOC_DIR(value) & _IOC_READ ? DIRECTION_IN : 0) |
                             (_IOC_DIR(value) & _IOC_WRITE ? DIRECTION_OUT : 0);
        argument.unit = _IOC_SIZE(value);
    }
    argument.type = argument.direction && argument.unit ? ARGUMENT_BUFFER : ARGUMENT_ANY;
    return argument;
}

bool call_same_numbers(const struct call *call, const uint64_t *other, bool with_descriptors)
{
    const struct call_row *row = call_row(call->number);
    for (unsigned i = 0; i < row->argument_count; i++) {
        uint64_t difference = call->args[i] ^ other[i];
        uint8_t type = row->arguments[i].type;
        bool descriptor = type == ARGUMENT_FD || type == ARGUMENT_DIRFD;
        bool narrow = type == ARGUMENT_INT || type == ARGUMENT_FLAGS;
        if ((narrow || (descriptor && with_descriptors)) && (uint32_t)difference)
            return false;
        if (type == ARGUMENT_LONG && difference)
            return false;
    }
    return true;
}

uint64_t call_clone_flags(const struct call *call)
{
    if (call->number == SYS_clone)
        return (uint32_t)call->args[0];
    return SIGCHLD | (call->number == SYS_vfork ? CLONE_VM | CLONE_VFORK : 0);
}

bool call_wait_mask(const struct call *call, uint64_t *mask)
{
    void *address = NULL;
    switch (call->number) {
    case SYS_rt_sigsuspend:
        address = (void *)call->args[0];
        break;
    case SYS_ppoll:
        address = (void *)call->args[3];
        break;
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
        address = (void *)call->args[4];
        break;
    case SYS_pselect6:
        if (call->args[5] && !guest_copy(&address, (void *)call->args[5], sizeof address))
            return false;
        break;
    }
    return address && guest_copy(mask, address, sizeof *mask);
}
