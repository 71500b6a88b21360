/* Putting a newly encoded stream in the place of the recorded one. */
#include "model/decoded/encoding.h"

#include "base/arena.h"
#include "base/bytes.h"
#include "base/numbers.h"
#include "base/plan.h"
#include "model/decoded/encoders.h"
#include "model/hooks.h"

#define CHANGE_ROOM 1024
#define BYTE_ROOM (64UL << 20)

static struct {
    const struct message *messages;
    struct change changes[CHANGE_ROOM];
    uint8_t *bytes, *next;
} encoding;

static struct bytes recorded(uint32_t index)
{
    return (struct bytes){encoding.messages[index].data, encoding.messages[index].size};
}

static struct change *first_change_from(uint32_t index)
{
    struct change *change = encoding.changes;
    while (change < encoding.changes + model_patch.count && change->message < index)
        change++;
    return change;
}

static struct bytes changed(uint32_t index)
{
    const struct change *change = first_change_from(index);
    bool is_changed = change < encoding.changes + model_patch.count && change->message == index;
    return is_changed ? (struct bytes){change->data, change->size} : recorded(index);
}

static void set(uint32_t index, struct bytes bytes)
{
    struct change *change = first_change_from(index), *end = encoding.changes + model_patch.count;
    if (change == end || change->message != index)
        memmove(change + 1, change, (end - change) * sizeof *change), model_patch.count++;
    *change = (struct change){bytes.data, index, bytes.size};
}

/* What comes before and after the stream. False if other changes have damaged it. */
static bool find_stream(const struct encoded *e, struct bytes *before, struct bytes *after)
{
    struct bytes first = changed(e->first), last = changed(e->last);
    struct bytes head = bytes_from(recorded(e->first), e->start),
                 tail = {recorded(e->last).data, e->end};
    if (e->first == e->last) {
        head.size = e->end - e->start;
        bool is_in_place = bytes_start_with(bytes_from(first, e->start), head);
        long at = is_in_place ? e->start : bytes_find(first, head, 0);
        *before = (struct bytes){first.data, at}, *after = bytes_from(first, at + head.size);
        return at >= 0;
    }
    for (uint32_t index = e->first + 1; index < e->last; index++)
        if (changed(index).data != recorded(index).data)
            return false;
    *before = (struct bytes){first.data, first.size - head.size}, *after = bytes_from(last, e->end);
    return bytes_start_with(bytes_from(first, before->size), head) && bytes_start_with(last, tail);
}

/* Copies what comes before the stream, with its length brought up to date. */
static uint8_t *put_before(uint8_t *end, const struct encoded *e, struct bytes before, size_t size)
{
    uint8_t old[NUMBER_LIMIT], new[NUMBER_LIMIT];
    size_t old_width = number_write(old, e->length_format, e->length_width, e->size);
    size_t new_width = number_write(new, e->length_format, e->length_width, size);
    struct bytes rest = bytes_from(before, before.size - e->length_distance);
    if (e->length_distance && bytes_start_with(rest, (struct bytes){old, old_width})) {
        end = memcpy(end - (rest.size - old_width), rest.data + old_width, rest.size - old_width);
        end = memcpy(end - new_width, new, new_width);
        before.size -= rest.size;
    }
    return memcpy(end - before.size, before.data, before.size);
}

static void encode_change(struct change change, const struct encoded *e)
{
    struct bytes before, after;
    if (model_patch.count + e->last - e->first >= CHANGE_ROOM || !find_stream(e, &before, &after) ||
        NUMBER_LIMIT + before.size + ENCODED_LIMIT((size_t)change.size) + after.size >
            (size_t)(encoding.bytes + BYTE_ROOM - encoding.next))
        return;
    uint8_t *stream = encoding.next + NUMBER_LIMIT + before.size;
    uint8_t *end = encode(e->format, stream, (struct bytes){change.data, change.size});
    uint8_t *start = put_before(stream, e, before, end - stream);
    encoding.next = (uint8_t *)memcpy(end, after.data, after.size) + after.size;
    set(e->first, (struct bytes){start, encoding.next - start});
    for (uint32_t index = e->first + 1; index <= e->last; index++)
        set(index, (struct bytes){start, 0});
}

static void take_changes(struct patch patch)
{
    encoding.messages = plan->messages;
    model_patch = patch;
    model_patch.changes =
        memcpy(encoding.changes, patch.changes, patch.count * sizeof *patch.changes);
}

bool encoding_is_intact(struct patch patch, uint32_t message)
{
    struct bytes before, after;
    take_changes(patch);
    return find_stream(encoding.messages[message].encoded, &before, &after);
}

/* A stream within a stream has the higher number, so the last comes first. */
void model_use_patch(struct patch patch)
{
    model_patch = patch;
    if (!patch.count || patch.count > CHANGE_ROOM ||
        !plan->messages[patch.changes[patch.count - 1].message].encoded)
        return;
    take_changes(patch);
    encoding.next = encoding.bytes = encoding.bytes ?: arena_private(BYTE_ROOM);
    for (uint32_t done = UINT32_MAX; encoding.changes->message < done;) {
        struct change change = first_change_from(done)[-1];
        if (!encoding.messages[done = change.message].encoded)
            return;
        encode_change(change, encoding.messages[done].encoded);
    }
}
