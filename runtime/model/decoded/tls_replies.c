/* Joining the stream of a socket to that of its plaintext. This runs as a part of the program, so
 * whatever may fail goes through kernel_attempt. */
#include "model/decoded/tls_replies.h"

#include "model/fs/replies.h"
#include "model/fs/stream.h"

struct job {
    struct stream *stream;
    struct bytes bytes;
};

void tls_replies_watch(void)
{
    stream_last_send.task = NULL;
}

static long join(const void *socket)
{
    struct stream *carrier = (struct stream *)socket;
    const struct world *world = kernel.world;
    for (uint32_t i = 0; i < world->decrypted_count; i++) {
        const struct node *node = &plan->nodes[world->first_decrypted_node + i];
        if (node->dialogue && &plan->nodes[node->dialogue->carrier] == carrier->node &&
            stream_of(carrier->node) == carrier)
            return carrier->plaintext = stream_of(node), carrier->plaintext->carrier = carrier, 0;
    }
    return 0;
}

const struct node *tls_replies_written_to(void)
{
    struct stream *carrier = stream_last_send.task == current_task ? stream_last_send.stream : NULL;
    if (carrier && !carrier->plaintext)
        kernel_attempt(join, carrier);
    return carrier && carrier->plaintext ? carrier->plaintext->node : NULL;
}

/* A changed peer says what it said, whatever is asked. */
static struct stream *stream_for(const struct node *node)
{
    struct stream *stream = node && node->dialogue ? kernel.nodes[node - plan->nodes].stream : NULL;
    return stream && stream->carrier && !stream_is_changed(node) ? stream : NULL;
}

static long hear(const void *argument)
{
    const struct job *job = argument;
    struct transfer transfer = transfer_of_buffer(job->bytes.data, job->bytes.size);
    return stream_send(job->stream, &transfer, NULL), 0;
}

void tls_replies_hear(const struct node *node, struct bytes request)
{
    if (stream_for(node))
        kernel_attempt(hear, &(struct job){stream_for(node), request});
}

void tls_replies_advance(const struct node *node, uint32_t message, uint32_t offset)
{
    struct stream *stream = stream_for(node);
    if (stream)
        stream->next = message - node->first_message, stream->offset = offset;
}

static long start_if_held_up(const void *argument)
{
    struct stream *stream = (struct stream *)argument;
    if (stream->carrier->replies ||
        (stream_is_held_up(stream->carrier) && replies_are_owed(stream)))
        replies_start(stream);
    return 0;
}

bool tls_replies_have_started(const struct node *node)
{
    struct stream *stream = stream_for(node);
    if (stream && !stream->replies)
        kernel_attempt(start_if_held_up, stream);
    return stream && stream->replies;
}

static long receive(const void *argument)
{
    const struct job *job = argument;
    struct transfer transfer = transfer_of_buffer(job->bytes.data, job->bytes.size);
    return replies_waiting(job->stream) && transfer.size
               ? replies_receive(job->stream, &transfer, &(struct receipt){0})
               : 0;
}

size_t tls_replies_read(const struct node *node, void *buffer, size_t size)
{
    long result = kernel_attempt(receive, &(struct job){stream_for(node), {buffer, size}});
    return MAX(result, 0);
}

static long count(const void *stream)
{
    return replies_waiting((struct stream *)stream);
}

size_t tls_replies_waiting(const struct node *node)
{
    long result = kernel_attempt(count, stream_for(node));
    return MAX(result, 0);
}
