/* Comparing a call with recorded ones. */
#include "model/recall.h"

#include <linux/sockios.h>
#include <net/if.h>

#include "base/guest.h"
#include "model/answers.h"
#include "model/fs/descriptors.h"

/* In a struct ifreq, programs set the name or the index and leave the rest uninitialised. */
static struct bytes meaningful(const struct call *call, struct bytes given, size_t *offset)
{
    uint32_t request = call->args[1];
    if (call->number != SYS_ioctl || request >> 8 != SOCK_IOC_TYPE || given.size < IFNAMSIZ + 4)
        return given;
    *offset = request == SIOCGIFNAME ? IFNAMSIZ : 0;
    size_t size = *offset ? 4 : guest_strnlen((const char *)given.data, IFNAMSIZ - 1) + 1;
    return (struct bytes){given.data + *offset, size};
}

static bool same_part(const struct call *call, const struct part *part)
{
    uint8_t now[BEFORE_LIMIT];
    size_t start = 0;
    struct bytes given = meaningful(call, part_bytes(part), &start);
    for (size_t done = 0; done < given.size; done += sizeof now) {
        size_t size = MIN(sizeof now, given.size - done);
        if (!part_fetch(call, part, start + done, now, size) ||
            memcmp(now, given.data + done, size))
            return false;
    }
    return true;
}

static bool same_arguments(const struct call *call, const struct event *event, bool with_strings)
{
    if (!call_same_numbers(call, event->args, false))
        return false;
    for (unsigned i = 0; i < call_row(call->number)->argument_count; i++) {
        uint8_t type = call_argument(call, i).type;
        if (type == ARGUMENT_BUFFER && !call->args[i] != !event->args[i])
            return false;
    }
    /* Some prctl requests take a selector in an argument that the others leave unset. */
    if (call->number == SYS_prctl && event->args[1] < PAGE && call->args[1] != event->args[1] &&
        call->args[1] < PAGE)
        return false;
    FOR_EACH_PART(part, event)
        if (part_direction(part) == DIRECTION_OUT &&
            (with_strings || part_shape(part) != SHAPE_STRING) && !same_part(call, part))
            return false;
    return true;
}

static long give(const struct call *call, const struct answer *answer)
{
    const struct event *event = answer->event;
    kernel.last_recalled = MAX(kernel.last_recalled, answer->arrival);
    FOR_EACH_PART(part, event)
        if (part_direction(part) == DIRECTION_IN && part_shape(part) == SHAPE_PLAIN)
            store((void *)call->args[part->argument], part + 1, part->size);
    if (answer->content != NO_NODE) {
        uint32_t index = plan->nodes[answer->content].first_message;
        if (answer->repeats != NO_NODE && message_bytes(index).data == plan->messages[index].data)
            index = plan->nodes[answer->repeats].first_message;
        struct bytes content = message_bytes(index);
        store((void *)call->args[2], content.data, MIN(content.size, plan->messages[index].size));
        message_was_read(index);
    }
    /* A buffer that the tables do not describe is in a note. Its address was matched with the
     * arguments, except for shmctl and semctl, where it is the call's last argument. */
    const struct event *note = event_next(event);
    unsigned last = call_row(call->number)->argument_count - 1;
    if (note->kind == EVENT_MEMORY && call->number == SYS_ioctl &&
        (uint32_t)call->args[1] == SIOCGIFCONF)
        store((void *)note->args[0], event_part(note, 0).data, note->args[1]);
    if (note->kind == EVENT_MEMORY && (call->number == SYS_shmctl || call->number == SYS_semctl) &&
        note->args[0] == event->args[last])
        store((void *)call->args[last], event_part(note, 0).data, note->args[1]);
    return event->result;
}

/* The recorded node of the call's first argument, if that is a descriptor. */
static uint32_t subject_of(const struct call *call)
{
    if (call_row(call->number)->arguments[0].type != ARGUMENT_FD)
        return NO_NODE;
    const struct node *node = descriptor_raw(call->args[0])->node;
    /* A file that the recording does not know has no answers. */
    return node ? node - plan->nodes : NO_NODE - 1;
}

/* Of several answers, the one nearest to where the program seems to be in the recording. */
static long search(bool from_any)
{
    struct call call = thread_call();
    uint32_t subject = subject_of(&call), best_distance = ~0U;
    uint32_t position = MAX(kernel.last_recalled, kernel.horizon);
    const struct answer *best = NULL;
    FOR_EACH_ANSWER(answer, call.number) {
        uint32_t distance = MAX(answer->arrival, position) - MIN(answer->arrival, position);
        if (distance < best_distance &&
            (from_any ? !is_error(answer->event->result) : answer->node == subject) &&
            same_arguments(&call, answer->event, !from_any))
            best = answer, best_distance = distance;
    }
    if (!best || (call_row(call.number)->result_type && !is_error(best->event->result)))
        return INCONCLUSIVE;
    return give(&call, best);
}

long recall(void)
{
    return search(false);
}

long recall_from_any(void)
{
    return search(true);
}

/* A refusal may have been due to the process's state, so each is used once, and in its order. */
long recall_refusal(void)
{
    struct call call = thread_call();
    for (uint32_t i = kernel.next_refusal; i < kernel.world->refusal_count; i++) {
        const struct refusal *refusal = &kernel.world->refusals[i];
        if (refusal->is_reusable && refusal->answer.number == call.number &&
            refusal->answer.node == subject_of(&call) &&
            same_arguments(&call, refusal->answer.event, true)) {
            kernel.next_refusal = i + 1;
            return refusal->answer.event->result;
        }
    }
    return INCONCLUSIVE;
}

bool recall_cpuid(uint64_t registers[4])
{
    /* Leaves without subleaves ignore ecx, so it holds garbage and is not compared. */
    uint32_t leaf = registers[0];
    bool has_subleaves = leaf >= 4 && (leaf < 0x80000000 || leaf >= 0x8000001d);
    FOR_EACH_ANSWER(answer, CALL_LIMIT) {
        const uint64_t *args = answer->event->args;
        if (args[0] == leaf && (!has_subleaves || args[1] == (uint32_t)registers[2])) {
            memcpy(registers, &args[2], 4 * sizeof *registers);
            return true;
        }
    }
    return false;
}
