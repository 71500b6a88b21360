/* Sending and receiving on sockets, with addresses and control data. */
#include "model/net/addresses.h"
#include "model/net/control.h"
#include "model/net/socket_file.h"
#include "model/sched/clock.h"

#define KNOWN_FLAGS                                                                                \
    (MSG_OOB | MSG_PEEK | MSG_DONTROUTE | MSG_CTRUNC | MSG_TRUNC | MSG_DONTWAIT | MSG_EOR |        \
     MSG_WAITALL | MSG_CONFIRM | MSG_ERRQUEUE | MSG_NOSIGNAL | MSG_MORE | MSG_WAITFORONE |         \
     MSG_BATCH | MSG_FASTOPEN | MSG_CMSG_CLOEXEC)

static struct transfer with_envelope(struct transfer transfer, struct socket_message *message,
                                     int flags)
{
    if (flags & ~KNOWN_FLAGS)
        kernel_fail(INCONCLUSIVE);
    transfer.flags = flags;
    transfer.envelope = message;
    return transfer;
}

static struct transfer buffers_of(const struct msghdr *header)
{
    if (header->msg_iovlen > VECTOR_LIMIT || (int)header->msg_namelen < 0)
        kernel_fail(header->msg_iovlen > VECTOR_LIMIT ? -EMSGSIZE : -EINVAL);
    return transfer_of_vector(header->msg_iov, header->msg_iovlen);
}

SYSCALL(sendto, int fd, const void *buffer, size_t size, int flags, const void *address,
        int address_size)
{
    struct socket *socket = socket_of_descriptor(fd);
    struct socket_message message = {.address = address_fetch(address, address ? address_size : 0),
                                     .ancillary = {.hop_limit = -1, .traffic_class = -1}};
    struct transfer transfer = with_envelope(transfer_of_buffer(buffer, size), &message, flags);
    return file_write(socket->file, &transfer);
}

SYSCALL(sendmsg, int fd, const struct msghdr *given, int flags)
{
    struct socket *socket = socket_of_descriptor(fd);
    struct file *files[PASSED_FILE_LIMIT];
    struct msghdr header = FETCH(given);
    struct socket_message message;
    struct transfer transfer = with_envelope(buffers_of(&header), &message, flags);
    message.address = address_fetch(
        header.msg_name,
        header.msg_name ? MIN(header.msg_namelen, sizeof(struct sockaddr_storage)) : 0);
    if (socket->domain == AF_UNIX && socket->type == SOCK_SEQPACKET)
        must(socket_take_error(socket) ?: socket->state == SOCKET_CONNECTED ? 0 : -ENOTCONN);
    control_fetch(socket, &header, &message.ancillary, files);
    return file_write(socket->file, &transfer);
}

static struct address sender_of(const struct socket_message *message)
{
    const struct ancillary *came = &message->ancillary;
    struct address address = came->unix_sender ? came->unix_sender->local : came->sender;
    if (message->recorded) {
        struct bytes name = control_recorded(message->recorded, SHAPE_MESSAGE_NAME);
        memcpy(address.bytes, name.data, address.size = MIN(name.size, sizeof address.bytes));
    }
    return address;
}

SYSCALL(recvfrom, int fd, void *buffer, size_t size, int flags, void *address,
        unsigned *address_size)
{
    struct socket *socket = socket_of_descriptor(fd);
    struct socket_message message = {0};
    struct transfer transfer = with_envelope(transfer_of_buffer(buffer, size), &message, flags);
    long result = must(socket_receive(socket, &transfer));
    ancillary_drop_files(&message.ancillary);
    if (address)
        address_store(address, address_size, sender_of(&message));
    return result;
}

SYSCALL(recvmsg, int fd, struct msghdr *given, int flags)
{
    struct socket *socket = socket_of_descriptor(fd);
    struct socket_message message = {0};
    struct msghdr header = FETCH(given);
    struct transfer transfer = with_envelope(buffers_of(&header), &message, flags);
    long result = must(socket_receive(socket, &transfer));
    control_store(socket, &message, &header, flags);
    if (header.msg_name)
        address_store(header.msg_name, &given->msg_namelen, sender_of(&message));
    STORE(&given->msg_controllen, header.msg_controllen);
    STORE(&given->msg_flags, header.msg_flags);
    return result;
}

struct one_of_many {
    int fd, flags;
    struct msghdr *header;
    bool sends;
};

static long move_one(const void *argument)
{
    const struct one_of_many *one = argument;
    return one->sends ? answer_sendmsg(one->fd, one->header, one->flags)
                      : answer_recvmsg(one->fd, one->header, one->flags);
}

static long move_many(int fd, struct mmsghdr *entries, unsigned count, int flags, bool sends)
{
    struct wait *wait = &current_task->wait;
    count = MIN(count, kernel.outside.messages ?: VECTOR_LIMIT);
    socket_of_descriptor(fd);
    for (; wait->messages_done < count; wait->messages_done++) {
        struct mmsghdr *entry = &entries[wait->messages_done];
        int patience = wait->messages_done && flags & MSG_WAITFORONE ? MSG_DONTWAIT : 0;
        long result = kernel_attempt(
            move_one, &(struct one_of_many){fd, flags | patience, &entry->msg_hdr, sends});
        if (result < 0)
            return wait->messages_done && result != BLOCKED && result != INCONCLUSIVE
                       ? wait->messages_done
                       : result;
        STORE(&entry->msg_len, result);
    }
    return wait->messages_done;
}

SYSCALL(sendmmsg, int fd, struct mmsghdr *entries, unsigned count, int flags)
{
    return move_many(fd, entries, count, flags, true);
}

/* The timeout is looked at only after each message, so it never ends a wait. */
SYSCALL(recvmmsg, int fd, struct mmsghdr *entries, unsigned count, int flags,
        const struct timespec *timeout)
{
    return move_many(fd, entries, clock_fetch_timespec(timeout) ? count : MIN(count, 1), flags,
                     false);
}
