/* Filling and draining the queue of a socket. */
#include "model/net/data.h"

#include "model/net/options.h"
#include "model/sched/wait.h"

#define LARGEST_CHUNK (32 * 1024UL)
/* What the kernel charges for a packet of a Unix socket, besides its bytes. */
#define PACKET_OVERHEAD 768
/* TCP enlarges its buffers up to about this, unless the program has set them. */
#define TCP_GROWTH 6

static long capacity(const struct socket *socket)
{
    long own = socket_option(socket, SOL_SOCKET, SO_SNDBUF);
    if (socket->domain == AF_UNIX || !socket->peer)
        return own;
    return TCP_GROWTH * (own + socket_option(socket->peer, SOL_SOCKET, SO_RCVBUF));
}

long data_room(const struct socket *socket)
{
    const struct queue *queue = socket->peer ? &socket->peer->queue : &(struct queue){0};
    return capacity(socket) - queue->bytes -
           (socket->domain == AF_UNIX ? queue->count * PACKET_OVERHEAD : 0);
}

bool data_is_writable(const struct socket *socket)
{
    return data_room(socket) >= capacity(socket) / 4 * (socket->domain == AF_UNIX ? 3 : 1);
}

struct ancillary data_ancillary(const struct socket *socket, const struct transfer *transfer)
{
    const struct credentials *own = current_credentials;
    struct ancillary ancillary = {.hop_limit = -1, .traffic_class = -1};
    if (transfer->envelope)
        ancillary = transfer->envelope->ancillary;
    if (!ancillary.credentials.pid)
        ancillary.credentials =
            (struct ucred){current_process->pid, own->user.real, own->group.real};
    ancillary.sender = socket->local;
    ancillary.unix_sender = socket->domain == AF_UNIX ? socket : NULL;
    ancillary.time = kernel.now;
    return ancillary;
}

static void attach(struct packet *packet, struct ancillary ancillary)
{
    ancillary.files = kernel_copy(ancillary.files, ancillary.file_count * sizeof *ancillary.files);
    for (uint32_t i = 0; i < ancillary.file_count; i++)
        ancillary.files[i]->references++;
    packet->extra = memcpy(kernel_allocate_block(sizeof ancillary), &ancillary, sizeof ancillary);
}

static void wake_receiver(struct socket *receiver)
{
    file_wake_readers(receiver->file ? receiver->file->inode : NULL, &receiver->wakeups);
}

long data_send_bytes(struct socket *socket, struct transfer *transfer)
{
    uint64_t *done = &current_task->wait.done;
    for (long room;
         *done < transfer->size && ((room = data_room(socket)) > 0 || transfer_is_granted());) {
        size_t size = MIN(transfer->size - *done, LARGEST_CHUNK);
        struct packet *packet = queue_push(&socket->peer->queue, size, transfer, *done, size);
        struct ancillary ancillary = data_ancillary(socket, transfer);
        ancillary.file_count *= !*done;
        if (socket->domain == AF_UNIX)
            attach(packet, ancillary);
        *done += size;
        wake_receiver(socket->peer);
    }
    return file_finish_write(socket->file, transfer, socket_timeout(socket, SO_SNDTIMEO));
}

void data_send_packet(struct socket *receiver, const struct transfer *transfer,
                      struct ancillary ancillary)
{
    attach(queue_push(&receiver->queue, transfer->size, transfer, 0, transfer->size), ancillary);
    wake_receiver(receiver);
}

/* Gives the caller what came with the packet. Passed files are the caller's to release. */
static void hand_over(struct packet *packet, const struct transfer *transfer)
{
    struct ancillary *ancillary = packet->extra;
    bool peeks = transfer->flags & MSG_PEEK;
    if (!ancillary)
        return;
    if (transfer->envelope) {
        transfer->envelope->ancillary = *ancillary;
        transfer->envelope->has_ancillary = true;
        for (uint32_t i = 0; i < ancillary->file_count; i++)
            ancillary->files[i]->references++;
    }
    if (!peeks)
        ancillary_drop_files(ancillary);
}

static void wake_sender(struct socket *socket)
{
    struct socket *sender = socket->peer;
    kernel.stalls = 0;
    wait_wake_all();
    if (sender && data_is_writable(sender) && (socket->domain == AF_UNIX || sender->was_full)) {
        sender->was_full = false;
        file_wake_writers(sender->file ? sender->file->inode : NULL, &sender->wakeups);
    }
}

long data_receive_bytes(struct socket *socket, struct transfer *transfer, size_t done)
{
    bool discards = socket->domain != AF_UNIX && transfer->flags & MSG_TRUNC;
    struct packet *packet = socket->queue.first;
    if (socket->peer)
        socket->peer->was_full |= data_room(socket->peer) <= 0;
    for (bool stops = false; packet && !stops;) {
        size_t size = MIN(packet_size(packet), transfer->size - done);
        struct packet *next = packet->next;
        transfer_store(transfer, done, packet->data + packet->start, discards ? 0 : size);
        done += size;
        stops = (done == transfer->size && !(transfer->flags & MSG_PEEK)) ||
                (packet->extra && ((struct ancillary *)packet->extra)->file_count);
        hand_over(packet, transfer);
        if (!(transfer->flags & MSG_PEEK))
            size < packet_size(packet) ? queue_consume(&socket->queue, size) : socket_pop(socket);
        packet = next;
    }
    wake_sender(socket);
    return done;
}

long data_receive_packet(struct socket *socket, struct transfer *transfer)
{
    struct packet *packet = socket->queue.first;
    size_t whole = packet_size(packet), size = MIN(whole, transfer->size);
    transfer_store(transfer, 0, packet->data, size);
    hand_over(packet, transfer);
    if (transfer->envelope)
        transfer->envelope->is_truncated = size < whole;
    if (!(transfer->flags & MSG_PEEK))
        socket_pop(socket);
    wake_sender(socket);
    return transfer->flags & MSG_TRUNC ? whole : size;
}
