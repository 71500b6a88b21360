/* Reading a file from its messages, from the survey's copy, or from the plan's binary. */
#include "model/fs/base_content.h"

#include "base/plan.h"
#include "base/sys.h"

static bool belongs(const struct change *change, const struct node *node)
{
    return change->message - node->first_message < node->message_count;
}

uint64_t base_size(const struct inode *inode)
{
    if (inode->is_own)
        return 0;
    if (!inode->node)
        return inode->known && inode->known->content ? inode->known->size
                                                     : (uint64_t)inode->status.st_size;
    uint64_t size = inode->node->size;
    if (kernel.hooks->look && inode->node->message_count)
        kernel.hooks->look(inode->node->first_message);
    for (uint32_t i = 0; i < model_patch.count; i++) {
        const struct change *change = &model_patch.changes[i];
        if (belongs(change, inode->node))
            size += change->size - plan->messages[change->message].size;
    }
    return size;
}

const struct binary *base_binary(const struct inode *inode)
{
    uint32_t number = inode->node ? inode->node->binary : 0;
    number = number ?: inode->known ? inode->known->binary : 0;
    return number && !inode->is_own ? &plan->binaries[number - 1] : NULL;
}

/* The message that holds an offset below the file's size, and the offset within it. */
static uint32_t locate(const struct node *node, uint64_t *offset)
{
    const struct message *messages = plan->messages;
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

/* For a range that the program did not read when it was recorded. */
static bool read_unrecorded(const struct inode *inode, uint64_t offset, size_t size,
                            const struct transfer *transfer, size_t done)
{
    const struct known_file *known = inode->known;
    const struct binary *binary = base_binary(inode);
    uint8_t page[PAGE];
    if (known && known->content && offset + size <= known->size) {
        transfer_store(transfer, done, known->content + offset, size);
        return true;
    }
    for (size_t copied = 0; binary && copied < size; copied += sizeof page) {
        long wanted = MIN(sizeof page, size - copied);
        if (sys(pread64, binary->fd, page, wanted, offset + copied) != wanted)
            return false;
        transfer_store(transfer, done + copied, page, wanted);
    }
    return binary;
}

bool base_read(const struct inode *inode, uint64_t offset, size_t size,
               const struct transfer *transfer, size_t done)
{
    if (!inode->node || !size)
        return !size || read_unrecorded(inode, offset, size, transfer, done);
    size_t end = done + size;
    for (uint32_t index = locate(inode->node, &offset); done < end; index++, offset = 0) {
        const struct message *message = &plan->messages[index];
        struct bytes bytes = message_bytes(index);
        uint64_t taken = MIN(end - done, bytes.size - offset);
        if (message->flags & MESSAGE_ZEROS)
            transfer_zero(transfer, done, taken);
        else if (!(message->flags & MESSAGE_HOLE))
            transfer_store(transfer, done, bytes.data + offset, taken);
        else if (!read_unrecorded(inode, message->value + offset, taken, transfer, done))
            return false;
        message_was_read(index);
        done += taken;
    }
    return true;
}

bool base_is_whole(const struct inode *inode)
{
    if (inode->is_own || base_binary(inode) || (inode->known && inode->known->content))
        return true;
    for (uint32_t i = 0; inode->node && i < inode->node->message_count; i++)
        if (plan->messages[inode->node->first_message + i].flags & MESSAGE_HOLE)
            return false;
    return inode->node;
}
