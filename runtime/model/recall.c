/* Searching the world's answers. */
#include "model/recall.h"

#include <linux/sockios.h>
#include <net/if.h>

#include "base/guest.h"
#include "model/fs/descriptors.h"
#include "model/fs/names.h"

/* The program's estimated position in the recording: the arrival of the last answer reused. */
static uint32_t last_arrival PROGRAM_STATE;

const struct answer *recall_first(long number)
{
    size_t low = 0, high = model.world->answer_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (model.world->answers[middle].number < number)
            low = middle + 1;
        else
            high = middle;
    }
    return &model.world->answers[low];
}

const struct answer *recall_end(long number)
{
    return recall_first(number + 1);
}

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

static bool same_arguments(const struct call *call, const struct event *event, int path_index)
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
        if (part_direction(part) == DIRECTION_OUT && part->argument != path_index &&
            !same_part(call, part))
            return false;
    return true;
}

static long give(const struct call *call, const struct answer *answer)
{
    const struct event *event = answer->event;
    last_arrival = MAX(last_arrival, answer->arrival);
    FOR_EACH_PART(part, event)
        if (part_direction(part) == DIRECTION_IN && !part_store(call, part, part + 1))
            return -EFAULT;
    if (answer->content != NO_NODE) {
        uint32_t index = model.world->nodes[answer->content].first_message;
        struct bytes content = message_bytes(index);
        store(call->args[2], content.data, MIN(content.size, model.world->messages[index].size));
        message_was_read(index);
    }
    /* A buffer that the tables do not describe is in a note. Its address was matched with the
     * arguments, except for shmctl and semctl, where it is the call's last argument. */
    const struct event *note = event_next(event);
    unsigned last = call_row(call->number)->argument_count - 1;
    if (note->kind == EVENT_MEMORY && call->number == SYS_ioctl &&
        (uint32_t)call->args[1] == SIOCGIFCONF)
        store(note->args[0], event_part(note, 0).data, note->args[1]);
    if (note->kind == EVENT_MEMORY && (call->number == SYS_shmctl || call->number == SYS_semctl) &&
        note->args[0] == event->args[last])
        store(call->args[last], event_part(note, 0).data, note->args[1]);
    return event->result;
}

static int path_argument(const struct call *call)
{
    const struct argument *arguments = call_row(call->number)->arguments;
    int index = arguments[0].type == ARGUMENT_DIRFD;
    return arguments[index].type == ARGUMENT_PATH && call->args[index] ? index : -1;
}

static long search(const struct call *call, bool from_any)
{
    const struct call_row *row = call_row(call->number);
    int path_index = path_argument(call);
    uint32_t node = NO_NODE, position = MAX(last_arrival, model.horizon), best_distance = ~0U;
    const struct answer *best = NULL;
    struct path path;
    if (path_index >= 0)
        names_resolve(call, path_index, &path);
    else if (row->arguments[0].type == ARGUMENT_FD)
        node = object_node(descriptor(call->args[0])->object);
    if (!from_any && path_index >= 0 && names_have_changed(&path))
        return UNANSWERABLE;
    FOR_EACH_ANSWER(answer, call->number) {
        uint32_t distance = MAX(answer->arrival, position) - MIN(answer->arrival, position);
        bool same_subject = path_index < 0 ? answer->node == node
                                           : answer->path && !strcmp(answer->path, path.text);
        if (distance < best_distance &&
            (from_any ? !is_error(answer->event->result) : same_subject) &&
            same_arguments(call, answer->event, path_index))
            best = answer, best_distance = distance;
    }
    if (!best || (row->result_type && !is_error(best->event->result)))
        return UNANSWERABLE;
    return give(call, best);
}

long recall(const struct call *call)
{
    return search(call, false);
}

long recall_from_any(const struct call *call)
{
    return search(call, true);
}

long recall_or_succeed(const struct call *call)
{
    long result = recall(call);
    struct path path;
    if (result != UNANSWERABLE)
        return result;
    int index = path_argument(call);
    return index >= 0 && !names_look_up(call, index, true, &path) ? path.error : 0;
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
