/* The content of regular files. */
#include "model/fs/files.h"

/* Of a larger file that has been written to, only the size is kept. */
#define KEPT_LIMIT (64 * 1024 * 1024UL)

static bool belongs(const struct change *change, const struct node *node)
{
    return change->message - node->first_message < node->message_count;
}

uint64_t file_size(const struct object *object)
{
    if (object->file.is_written || !object->node)
        return object->size;
    uint64_t size = object->node->size;
    for (uint32_t i = 0; i < model_patch.count; i++) {
        const struct change *change = &model_patch.changes[i];
        if (belongs(change, object->node))
            size += change->size - model.world->messages[change->message].size;
    }
    return size;
}

/* The message that holds an offset below the file's size, and the offset within it. */
static uint32_t locate(const struct node *node, uint64_t *offset)
{
    const struct message *messages = model.world->messages;
    uint64_t recorded = *offset;
    for (uint32_t i = 0; i < model_patch.count; i++) {
        const struct change *change = &model_patch.changes[i];
        const struct message *message = &messages[change->message];
        if (!belongs(change, node) || recorded < (uint64_t)message->value)
            continue;
        if (recorded - message->value < change->size) {
            *offset = recorded - message->value;
            return change->message;
        }
        recorded += message->size - change->size;
    }
    uint32_t low = node->first_message, high = low + node->message_count - 1;
    while (low < high) {
        uint32_t middle = (low + high + 1) / 2;
        if ((uint64_t)messages[middle].value <= recorded)
            low = middle;
        else
            high = middle - 1;
    }
    *offset = recorded - messages[low].value;
    return low;
}

long file_read(const struct object *object, uint64_t offset, const struct transfer *transfer)
{
    uint64_t size = file_size(object);
    size = MIN(transfer->size, size - MIN(offset, size));
    if (!size)
        return 0;
    if (object->file.is_lost)
        return UNANSWERABLE;
    if (object->file.is_written) {
        transfer_store(transfer, 0, object->data + offset, size);
        return size;
    }
    uint32_t index = locate(object->node, &offset);
    for (uint64_t done = 0; done < size; index++, offset = 0) {
        if (model.world->messages[index].flags & MESSAGE_HOLE)
            return UNANSWERABLE;
        struct bytes bytes = message_bytes(index);
        uint64_t taken = MIN(size - done, bytes.size - offset);
        if (model.world->messages[index].flags & MESSAGE_ZEROS)
            transfer_zero(transfer, done, taken);
        else
            transfer_store(transfer, done, bytes.data + offset, taken);
        message_was_read(index);
        done += taken;
    }
    return size;
}

/* Converts the file to a plain byte array of this size. */
static void resize(struct object *object, uint64_t size)
{
    uint64_t kept = MIN(file_size(object), size);
    /* Nothing reads back what goes to the user's terminal. */
    bool is_console = object->node && object->node->console;
    object->file.is_lost = size && (object->file.is_lost || size > KEPT_LIMIT || is_console);
    if (!object->file.is_lost) {
        object->size = MIN(object->size, object->capacity);
        object_reserve(object, size);
        struct iovec whole = {object->data, kept};
        struct transfer copy = {.vector = &whole, .count = 1, .size = kept};
        if (!object->file.is_written && file_read(object, 0, &copy) == UNANSWERABLE)
            object->file.is_lost = true;
        memset(object->data + kept, 0, size - kept);
    }
    object->file.is_written = true;
    object->size = size;
}

void file_write(struct object *object, uint64_t offset, const struct transfer *transfer)
{
    if (!transfer->size)
        return;
    if (offset > INT64_MAX - transfer->size)
        model_fail(-EFBIG);
    resize(object, MAX(file_size(object), offset + transfer->size));
    if (!object->file.is_lost)
        transfer_fetch(transfer, 0, object->data + offset, transfer->size);
}

void file_truncate(struct object *object, uint64_t size)
{
    resize(object, size);
}
