/* Standing in for the functions of tab/decoders.tab. This runs as a part of the program, so it may
 * use the model's memory but none of its handlers. */
#include "model/decoded/plaintext.h"

#include "base/guest.h"
#include "load/interposing.h"
#include "model/decoded/tls_replies.h"
#include "model/kernel.h"

#define CONNECTION_LIMIT 256

struct position {
    uint32_t message, offset;
};

struct connection {
    const void *handle;
    const struct node *node;
    struct position decrypted; /* in the recorded messages */
    struct position served;    /* in the changed ones */
};

/* One for each of the world's decrypted nodes. */
static struct {
    const struct world *world;
    struct connection list[CONNECTION_LIMIT];
} connections PROGRAM_STATE;

void (*plaintext_listener)(uint32_t, const void *, struct bytes, bool);

static uint32_t connection_count(void)
{
    const struct world *world = kernel.world;
    if (world && connections.world != world)
        for (uint32_t i = 0; i < MIN(world->decrypted_count, CONNECTION_LIMIT); i++) {
            const struct node *node = &plan->nodes[world->first_decrypted_node + i];
            struct position start = {node->first_message, 0};
            connections.list[i] = (struct connection){NULL, node, start, start};
        }
    if (connections.world != world)
        connections.world = world;
    return world ? MIN(world->decrypted_count, CONNECTION_LIMIT) : 0;
}

static struct connection *connection_of(const void *handle)
{
    for (uint32_t i = connection_count(); i--;)
        if (connections.list[i].handle == handle)
            return &connections.list[i];
    return NULL;
}

/* Moves past the data, if that is what comes next in the recording. */
static bool follow(struct connection *connection, struct bytes data)
{
    struct position at = connection->decrypted;
    while (data.size) {
        const struct message *message = &plan->messages[at.message];
        if (at.message == connection->node->first_message + connection->node->message_count)
            return false;
        size_t size = MIN(data.size, message->size - at.offset);
        if (memcmp(data.data, message->data + at.offset, size))
            return false;
        data = (struct bytes){data.data + size, data.size - size};
        if ((at.offset += size) == message->size)
            at = (struct position){at.message + 1, 0};
    }
    return connection->decrypted = at, true;
}

/* Addresses differ from run to run, so a connection is known by its first bytes. */
static struct connection *recognise(const void *handle, struct bytes data)
{
    struct connection *connection = connection_of(handle);
    if (connection)
        return follow(connection, data) ? connection : NULL;
    for (connection = connections.list; connection < connections.list + connection_count();
         connection++)
        if (!connection->handle &&
            connection->decrypted.message == connection->node->first_message &&
            !connection->decrypted.offset && follow(connection, data))
            return connection->handle = handle, connection;
    return NULL;
}

/* The end of the messages that the library has begun to hand over. */
static uint32_t end_of_begun(const struct connection *connection)
{
    return connection->decrypted.message + !!connection->decrypted.offset;
}

static bool is_changed(const struct connection *connection)
{
    for (uint32_t i = 0; i < model_patch.count; i++)
        if (model_patch.changes[i].message - connection->node->first_message <
            connection->node->message_count)
            return true;
    return false;
}

/* The rest of the next changed message, if the library has got that far. */
static struct bytes waiting(struct connection *connection)
{
    struct position *served = &connection->served;
    for (; connection && is_changed(connection) && served->message < end_of_begun(connection);
         *served = (struct position){served->message + 1, 0}) {
        struct bytes bytes = message_bytes(served->message);
        if (served->offset < bytes.size)
            return (struct bytes){bytes.data + served->offset, bytes.size - served->offset};
    }
    return (struct bytes){0};
}

static long read_plaintext(bool is_ex, interposed_function *real, void *handle, void *buffer,
                           size_t wanted, size_t *count)
{
    size_t room = is_ex ? wanted : (uint32_t)wanted;
    for (struct connection *connection = connection_of(handle);;) {
        bool is_answered = connection && tls_replies_have_started(connection->node);
        size_t size = is_answered ? tls_replies_read(connection->node, buffer, room) : 0;
        if (size)
            return is_ex ? (*count = size, 1) : (long)size;
        struct bytes next = waiting(connection);
        if ((next.size = MIN(next.size, room))) {
            message_was_read(connection->served.message);
            connection->served.offset += next.size;
            if (!guest_copy(buffer, next.data, next.size))
                return real(handle, buffer, wanted, count);
            return is_ex ? (*count = next.size, 1) : (long)next.size;
        }
        long result = real(handle, buffer, wanted, count);
        if ((int)result <= 0)
            return result;
        /* What the library had left over is among the model's replies too. */
        if (is_answered)
            continue;
        struct bytes data = {buffer, is_ex ? *count : (size_t)(int)result};
        if (plaintext_listener)
            plaintext_listener(DECODER_READ, handle, data, data.size == room);
        if (!(connection = recognise(handle, data)))
            return result;
        if (!is_changed(connection)) {
            for (uint32_t i = connection->served.message; i < end_of_begun(connection); i++)
                message_was_read(i);
            tls_replies_advance(connection->node, connection->decrypted.message,
                                connection->decrypted.offset);
            return connection->served = connection->decrypted, result;
        }
    }
}

static long write_plaintext(bool is_ex, interposed_function *real, void *handle, void *buffer,
                            size_t size, size_t *count)
{
    tls_replies_watch();
    long result = real(handle, buffer, size, count);
    if ((int)result <= 0)
        return result;
    struct bytes data = {buffer, is_ex ? *count : (size_t)(int)result};
    if (plaintext_listener)
        plaintext_listener(DECODER_WRITE, handle, data, false);
    const struct node *node = connection_count() ? tls_replies_written_to() : NULL;
    if (node && !connection_of(handle))
        connections.list[node - &plan->nodes[kernel.world->first_decrypted_node]].handle = handle;
    tls_replies_hear(node, data);
    return result;
}

static long stand_in(uint32_t kind, interposed_function *real, void *handle, void *buffer,
                     size_t size, void *count)
{
    if (kind == DECODER_READ || kind == DECODER_READ_EX)
        return read_plaintext(kind == DECODER_READ_EX, real, handle, buffer, size, count);
    if (kind == DECODER_WRITE || kind == DECODER_WRITE_EX)
        return write_plaintext(kind == DECODER_WRITE_EX, real, handle, buffer, size, count);
    struct connection *connection = handle ? connection_of(handle) : NULL;
    if (kind == DECODER_PENDING && connection && tls_replies_have_started(connection->node))
        return tls_replies_waiting(connection->node);
    if (kind == DECODER_PENDING && connection && is_changed(connection)) {
        size_t left = waiting(connection).size;
        /* What the library still has of a message that was replaced does not count. */
        if (left || connection->decrypted.offset)
            return left;
    }
    if (kind != DECODER_PENDING && plaintext_listener)
        plaintext_listener(kind, handle, (struct bytes){0}, false);
    if (kind == DECODER_FREE && connection)
        connection->handle = NULL;
    return real(handle, buffer, size, count);
}

void plaintext_start(void)
{
    interposing_handler = stand_in;
}
