/* read, write and related calls, dispatched by the kind of object. */
#include "model/fs/io.h"

#include <sys/socket.h>
#include <unistd.h>

#include "model/fs/eventfd.h"
#include "model/fs/files.h"
#include "model/fs/pipes.h"
#include "model/sched/wait.h"
#include "model/net/streams.h"

#define CURRENT_OFFSET (-1L)

static void require_access(const struct description *description, int forbidden_mode)
{
    if ((int)(description->flags & O_ACCMODE) == forbidden_mode || description->flags & O_PATH)
        model_fail(-EBADF);
}

long io_read(struct description *description, struct transfer *transfer)
{
    struct object *object = description->object;
    long result;
    require_access(description, O_WRONLY);
    switch (object->kind) {
    case NODE_FILE:
        result = model.following ? (long)transfer->size
                                 : file_read(object, description->offset, transfer);
        description->offset += MAX(result, 0);
        return result;
    case NODE_DIRECTORY:
        return -EISDIR;
    case NODE_NULL:
        return 0;
    case NODE_ZERO:
        transfer_zero(transfer, 0, transfer->size);
        return transfer->size;
    case NODE_RANDOM:
        return random_read(object, transfer);
    case NODE_PIPE:
        return pipe_read(description, transfer);
    case NODE_STREAM:
    case NODE_SOCKET:
        return stream_read(description, transfer);
    default:
        return event_read(description, transfer);
    }
}

void io_follow_read(struct description *description, size_t size, int flags)
{
    io_read(description, &(struct transfer){.size = size, .flags = flags});
}

/* Discards the bytes, unless the user is shown the output. A bad buffer still gives EFAULT. */
static long write_away(const struct description *description, const struct transfer *transfer)
{
    uint8_t bytes[PAGE];
    int console = model_hooks.output ? description->console : 0;
    for (size_t done = 0; done < transfer->size && !model.following; done += sizeof bytes) {
        size_t size = console ? MIN(sizeof bytes, transfer->size - done) : 1;
        transfer_fetch(transfer, done, bytes, size);
        if (console)
            model_hooks.output(console, (struct bytes){bytes, size});
    }
    return transfer->size;
}

static long check_peer(const struct object *object, const struct transfer *transfer)
{
    int domain = object->socket.domain;
    bool is_addressed =
        !stream_is_connection(object) && (transfer->has_address || domain == AF_NETLINK);
    if (model.following ||
        ((object->socket.is_connected || is_addressed) && !object->socket.is_shut))
        return 0;
    if (object->socket.is_shut || (domain != AF_UNIX && stream_is_connection(object)))
        return pipe_broken(transfer);
    return domain == AF_UNIX ? -ENOTCONN : -EDESTADDRREQ;
}

static void show_start(const struct transfer *transfer)
{
    uint8_t start[MODEL_START_SHOWN];
    size_t size = MIN(transfer->size, sizeof start);
    if (vector_copy(transfer->vector, transfer->count, 0, start, size, false))
        model_hooks.wrote((struct bytes){start, size});
}

long io_write(struct description *description, struct transfer *transfer)
{
    struct object *object = description->object;
    require_access(description, O_RDONLY);
    if (model.following)
        transfer->size = MIN(transfer->size, (size_t)model.following->result);
    else if (model_hooks.wrote && transfer->vector)
        show_start(transfer);
    model.stalls = 0;
    switch (object->kind) {
    case NODE_FILE:
        if (description->flags & O_APPEND && transfer->size)
            description->offset = file_size(object);
        if (description->console)
            write_away(description, transfer);
        file_write(object, description->offset, transfer);
        description->offset += transfer->size;
        return transfer->size;
    case NODE_PIPE:
        return pipe_write(description, transfer);
    case NODE_SOCKET:
        object->socket.bytes_sent += transfer->size;
        return check_peer(object, transfer) ?: write_away(description, transfer);
    case NODE_NULL:
    case NODE_STREAM:
    case NODE_ZERO:
    case NODE_RANDOM:
        return write_away(description, transfer);
    default:
        return event_write(description, transfer);
    }
}

struct readiness io_readiness(struct description *description, bool wants_input)
{
    switch (description->object->kind) {
    case NODE_STREAM:
    case NODE_SOCKET:
        return stream_readiness(description, wants_input);
    case NODE_PIPE:
        return pipe_readiness(description);
    case NODE_EVENTFD:
    case NODE_TIMERFD:
    case NODE_SIGNALFD:
        return event_readiness(description->object, wants_input);
    default:
        return (struct readiness){POLLIN | POLLOUT, 0};
    }
}

static bool is_seekable(const struct object *object)
{
    return object->kind != NODE_STREAM && object->kind != NODE_SOCKET && object->kind != NODE_PIPE;
}

/* On these lseek succeeds and does nothing, but pread fails. */
static bool is_anonymous(const struct object *object)
{
    return object->kind >= NODE_EPOLL;
}

static long answer_transfer(const struct call *call)
{
    const struct call_row *row = call_row(call->number);
    struct description *description = descriptor(call->args[0]), at_offset;
    struct transfer transfer;
    if (row->arguments[1].type == ARGUMENT_IOVEC)
        transfer_vector(&transfer, call->args[1], (uint32_t)call->args[2]);
    else
        transfer_single(&transfer, call->args[1], call->args[2]);
    long offset = call->args[3];
    if (row->argument_count > 3 && (offset != CURRENT_OFFSET || row->argument_count < 6)) {
        if (offset < 0 || !is_seekable(description->object) || is_anonymous(description->object))
            return offset < 0 ? -EINVAL : -ESPIPE;
        at_offset = *description;
        at_offset.offset = offset;
        description = &at_offset;
    }
    if (row->arguments[1].direction == DIRECTION_OUT)
        return io_write(description, &transfer);
    if (!model.following)
        return io_read(description, &transfer);
    if (transfer.size)
        io_follow_read(description, model.following->result, 0);
    return 0;
}

static long answer_lseek(const struct call *call)
{
    struct description *description = descriptor(call->args[0]);
    struct object *object = description->object;
    long offset = call->args[1];
    uint32_t whence = call->args[2];
    if (!is_seekable(object) || whence > SEEK_HOLE)
        return whence > SEEK_HOLE ? -EINVAL : -ESPIPE;
    if (object->kind == NODE_DIRECTORY && !offset && whence == SEEK_CUR)
        return description->offset;
    if (object->kind == NODE_DIRECTORY && (offset || whence != SEEK_SET))
        return UNANSWERABLE;
    if (object->kind != NODE_FILE)
        return description->offset = 0;
    if (model.following)
        return description->offset = model.following->result;
    long size = whence >= SEEK_END ? file_size(object) : 0;
    if (whence >= SEEK_DATA && (offset < 0 || offset >= size))
        return -ENXIO;
    long base = whence == SEEK_CUR ? (long)description->offset : whence == SEEK_END ? size : 0;
    if (__builtin_add_overflow(base, whence == SEEK_HOLE ? size : offset, &offset) || offset < 0)
        return -EINVAL;
    return description->offset = offset;
}

/* The bytes would never pass through the program, so only their number matters. */
static long answer_sendfile(const struct call *call)
{
    struct description *to = descriptor(call->args[0]), *from = descriptor(call->args[1]);
    uint64_t offset = from->offset;
    if (from->object->kind != NODE_FILE || to->console)
        return -EINVAL;
    if (call->args[2])
        FETCH(offset, call->args[2]);
    uint64_t size = file_size(from->object);
    struct transfer transfer = {
        .size = MIN(MIN(call->args[3], TRANSFER_LIMIT), size - MIN(offset, size))};
    if (to->object->kind == NODE_PIPE)
        return UNANSWERABLE;
    long result = io_write(to, &transfer);
    if (to->object->kind == NODE_FILE)
        to->object->file.is_lost = true;
    offset += MAX(result, 0);
    if (call->args[2])
        STORE(call->args[2], offset);
    else
        from->offset = offset;
    return result;
}

static long answer_getrandom(const struct call *call)
{
    struct transfer transfer;
    transfer_single(&transfer, call->args[0], call->args[1]);
    if (model.following)
        transfer = (struct transfer){.size = model.following->result};
    return random_read(object_of_node(model.world->random_node), &transfer);
}

const struct answerer io_calls[] = {
    {SYS_read, answer_transfer, answer_transfer},
    {SYS_readv, answer_transfer, answer_transfer},
    {SYS_pread64, answer_transfer, NULL},
    {SYS_preadv, answer_transfer, NULL},
    {SYS_preadv2, answer_transfer, answer_transfer},
    {SYS_write, answer_transfer, answer_transfer},
    {SYS_writev, answer_transfer, answer_transfer},
    {SYS_pwrite64, answer_transfer, answer_transfer},
    {SYS_pwritev, answer_transfer, answer_transfer},
    {SYS_pwritev2, answer_transfer, answer_transfer},
    {SYS_lseek, answer_lseek, answer_lseek},
    {SYS_sendfile, answer_sendfile, answer_sendfile},
    {SYS_getrandom, answer_getrandom, answer_getrandom},
    {SYS_eventfd, event_create, event_create},
    {SYS_eventfd2, event_create, event_create},
    {SYS_pipe, pipe_create, NULL},
    {SYS_pipe2, pipe_create, NULL},
    {SYS_socketpair, pipe_create, NULL},
    {0},
};
