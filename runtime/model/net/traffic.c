/* Sending and receiving on sockets, with addresses and control data. */
#include <sys/socket.h>

#include "model/fs/io.h"
#include "model/net/sockets.h"

#define CONTROL_LIMIT 1024

/* The address or control data that came with a recorded message. */
static struct bytes companion(const struct message *message, enum shape shape)
{
    if (message) {
        FOR_EACH_PART(part, message->event) {
            bool is_name = message->event->number == SYS_recvfrom && part->argument == 4;
            if ((is_name ? SHAPE_MESSAGE_NAME : part_shape(part)) == shape &&
                part->index == message->index)
                return part_bytes(part);
        }
    }
    return (struct bytes){NULL, 0};
}

static long answer_recvfrom(const struct call *call)
{
    struct description *description = socket_description(call->args[0]);
    struct transfer transfer;
    transfer_single(&transfer, call->args[1], call->args[2]);
    transfer.flags = call->args[3];
    long result = io_read(description, &transfer);
    if (result >= 0 && call->args[4])
        socket_store_address(call->args[4], call->args[5],
                             companion(transfer.message, SHAPE_MESSAGE_NAME));
    return result;
}

/* Passed descriptors get the numbers that are free now. The message has the index of their first
 * note. */
static void receive_descriptors(struct msghdr *header, const struct message *message, int flags)
{
    uint32_t node = message->value;
    for (struct cmsghdr *item = CMSG_FIRSTHDR(header);
         item && (void *)(item + 1) <= header->msg_control + header->msg_controllen;
         item = (void *)item + CMSG_ALIGN(MAX(item->cmsg_len, sizeof *item))) {
        if (item->cmsg_level != SOL_SOCKET || item->cmsg_type != SCM_RIGHTS)
            continue;
        for (int *fd = (int *)CMSG_DATA(item); (void *)fd < (void *)item + item->cmsg_len; fd++)
            *fd = descriptor_open(object_of_node(model.world->event_nodes[node++]),
                                  O_RDWR | (flags & MSG_CMSG_CLOEXEC ? O_CLOEXEC : 0));
    }
}

static long receive_message(struct description *description, struct msghdr *address, int flags)
{
    struct msghdr header;
    struct transfer transfer;
    FETCH(header, address);
    transfer_vector(&transfer, (uint64_t)header.msg_iov, header.msg_iovlen);
    transfer.flags = flags;
    long result = io_read(description, &transfer);
    if (result < 0)
        return result;
    struct bytes name = companion(transfer.message, SHAPE_MESSAGE_NAME);
    struct bytes control = companion(transfer.message, SHAPE_MESSAGE_CONTROL);
    header.msg_flags = transfer.full_size > transfer.size ? MSG_TRUNC : 0;
    if (header.msg_name) {
        store((uint64_t)header.msg_name, name.data, MIN(name.size, header.msg_namelen));
        header.msg_namelen = name.size;
    }
    if (control.size > MIN(header.msg_controllen, CONTROL_LIMIT))
        header.msg_flags |= MSG_CTRUNC, control.size = 0;
    if (control.size) {
        uint64_t copy[CONTROL_LIMIT / 8];
        struct msghdr ours = {.msg_control = copy, .msg_controllen = control.size};
        memcpy(copy, control.data, control.size);
        receive_descriptors(&ours, transfer.message, flags);
        store((uint64_t)header.msg_control, copy, control.size);
    }
    header.msg_controllen = control.size;
    STORE(address, header);
    return result;
}

static long send_message(struct description *description, struct msghdr *address, int flags)
{
    struct msghdr header;
    struct transfer transfer;
    FETCH(header, address);
    if (header.msg_controllen && description->object->kind == NODE_PIPE && !model.following)
        return UNANSWERABLE;
    transfer_vector(&transfer, (uint64_t)header.msg_iov, header.msg_iovlen);
    transfer.flags = flags;
    transfer.has_address = header.msg_name;
    return io_write(description, &transfer);
}

static long answer_message(const struct call *call)
{
    return (call->number == SYS_sendmsg ? send_message : receive_message)(
        socket_description(call->args[0]), (void *)call->args[1], call->args[2]);
}

static long answer_messages(const struct call *call)
{
    struct description *description = socket_description(call->args[0]);
    struct mmsghdr *entries = (void *)call->args[1];
    uint32_t count = 0, flags = call->args[3];
    for (; count < MIN((uint32_t)call->args[2], VECTOR_LIMIT); count++) {
        long result = (call->number == SYS_sendmmsg ? send_message : receive_message)(
            description, &entries[count].msg_hdr, flags | (count ? MSG_DONTWAIT : 0));
        uint32_t size = result;
        if (result < 0)
            return count ?: result;
        STORE(&entries[count].msg_len, size);
    }
    return count;
}

static long follow_receive(const struct call *call)
{
    int flags = call->args[call->number == SYS_recvmsg ? 2 : 3] & ~MSG_TRUNC;
    struct description *description = descriptor(call->args[0]);
    if (call->number != SYS_recvmmsg)
        io_follow_read(description, model.following->result, flags);
    else
        FOR_EACH_PART(part, model.following)
            if (part_shape(part) == SHAPE_MESSAGE_TOTALS)
                io_follow_read(description, ((struct message_totals *)(part + 1))->data_size,
                               flags);
    return 0;
}

static long answer_sendto(const struct call *call)
{
    struct description *description = socket_description(call->args[0]);
    struct transfer transfer;
    transfer_single(&transfer, call->args[1], call->args[2]);
    transfer.flags = call->args[3];
    transfer.has_address = call->args[4];
    return io_write(description, &transfer);
}

const struct answerer traffic_calls[] = {
    {SYS_recvfrom, answer_recvfrom, follow_receive},
    {SYS_recvmsg, answer_message, follow_receive},
    {SYS_recvmmsg, answer_messages, follow_receive},
    {SYS_sendto, answer_sendto, answer_sendto},
    {SYS_sendmsg, answer_message, answer_message},
    {SYS_sendmmsg, answer_messages, NULL},
    {0},
};
