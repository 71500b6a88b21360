/* Sending each read and poll to the recorded queue or to the peer that answers. */
#include "model/fs/stream.h"

#include <sys/ioctl.h>
#include <sys/socket.h>

#include "model/fs/replies.h"
#include "model/recall.h"
#include "model/sched/wait.h"

struct last_send stream_last_send PROGRAM_STATE;

struct file *stream_open(struct inode *inode, const struct node *node, int flags)
{
    struct file *file = file_new(&stream_operations, inode, flags, NULL);
    file->stream = stream_of(node);
    return file;
}

/* Once a reply has arrived that was not asked for, the recorded order no longer holds. */
static bool has_left_recording(struct stream *stream, bool is_for_read)
{
    if (stream->replies || !stream_matches_requests(stream))
        return stream->replies;
    if (is_for_read)
        stream_peek(stream);
    if (stream_has_come(stream) && stream_is_held_up(stream))
        replies_start(stream);
    return stream->replies;
}

/* Whether the model answers the plaintext, so that the socket brings nothing but its end. */
static bool is_bypassed(struct stream *stream, bool is_for_read)
{
    struct stream *plaintext = stream->plaintext;
    if (plaintext && !plaintext->replies && has_left_recording(stream, is_for_read) &&
        !stream_is_changed(stream->node))
        replies_start(plaintext);
    return plaintext && plaintext->replies;
}

static bool has_hung_up(struct stream *plaintext)
{
    return replies_readiness(plaintext, READABLE).events == POLLHUP;
}

/* The stream from which the replies to this one's writes come. */
static struct stream *answering(struct stream *stream)
{
    const struct dialogue *dialogue = stream->node ? stream->node->dialogue : NULL;
    bool is_other = dialogue && &plan->nodes[dialogue->node] != stream->node;
    return is_other ? stream_of_node(dialogue->node) : stream;
}

static bool is_of_this_world(const struct node *node)
{
    return node - plan->nodes - (uint64_t)kernel.world->first_node < kernel.world->node_count;
}

/* A world does not hold what sendfile or another process sent, so that is no part of a request. */
void stream_send(struct stream *stream, const struct transfer *transfer,
                 const struct address *destination)
{
    stream = answering(stream);
    if (transfer->is_spliced || !transfer->size || !stream->node || !is_of_this_world(stream->node))
        return;
    if (stream->node->dialogue) {
        stream_last_send = (struct last_send){stream, current_task};
        replies_hear(stream, transfer, destination);
    }
    stream->bytes_sent += transfer->size, stream->writes++;
}

void stream_shut(struct stream *stream)
{
    answering(stream)->is_shut = true;
}

long stream_receive(struct stream *stream, struct transfer *transfer, struct receipt *receipt)
{
    if (!transfer->size && !stream_has_packets(stream))
        return 0;
    if (is_bypassed(stream, true))
        return has_hung_up(stream->plaintext) ? 0 : -EAGAIN;
    if (has_left_recording(stream, true))
        return replies_receive(stream, transfer, receipt);
    return recorded_receive(stream, transfer, receipt);
}

uint64_t stream_waiting(struct stream *stream)
{
    if (is_bypassed(stream, true))
        return replies_waiting(stream->plaintext);
    if (has_left_recording(stream, true))
        return replies_waiting(stream);
    return recorded_waiting(stream);
}

struct readiness stream_readiness(struct stream *stream, uint32_t wanted)
{
    if (is_bypassed(stream, false))
        return replies_readiness(stream->plaintext, wanted);
    if (has_left_recording(stream, false))
        return replies_readiness(stream, wanted);
    return recorded_readiness(stream, wanted);
}

static long read_stream(struct file *file, struct transfer *transfer)
{
    struct receipt receipt;
    long result = stream_receive(file->stream, transfer, &receipt);
    return result == -EAGAIN ? file_would_block(file, transfer->flags, FOREVER) : result;
}

static long write_stream(struct file *file, struct transfer *transfer)
{
    long result = transfer_discard(transfer, file->console);
    if (file->stream->node && file->stream->node->dialogue)
        stream_send(file->stream, transfer, NULL);
    return result;
}

static void release_stream(struct file *file)
{
    if (file_can_write(file))
        stream_shut(file->stream);
}

static struct readiness poll_stream(struct file *file, uint32_t wanted)
{
    struct readiness ready = {0};
    if (file_can_read(file))
        ready = stream_readiness(file->stream, wanted);
    /* Only a pipe that has ended is not readable. */
    if (ready.events & POLLHUP && !inode_is(file->inode, S_IFIFO))
        ready.events = READABLE | POLLRDHUP;
    ready.events |= file_can_write(file) ? WRITABLE : 0;
    return ready;
}

static long control_stream(struct file *file, uint32_t request, void *argument)
{
    if (request == FIONREAD)
        return STORE((int *)argument, stream_waiting(file->stream)), 0;
    long recorded = recall();
    bool is_for_terminals = _IOC_TYPE(request) == 'T';
    return recorded == INCONCLUSIVE && (is_for_terminals || inode_is(file->inode, S_IFIFO))
               ? -ENOTTY
               : recorded;
}

const struct file_operations stream_operations = {.read = read_stream,
                                                  .write = write_stream,
                                                  .poll = poll_stream,
                                                  .ioctl = control_stream,
                                                  .release = release_stream};
