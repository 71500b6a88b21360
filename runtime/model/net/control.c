/* Parsing and building control messages. */
#include "model/net/control.h"

#include "model/fs/descriptors.h"
#include "model/fs/open.h"
#include "model/net/options.h"
#include "model/net/ports.h"
#include "model/proc/credentials.h"
#include "model/sched/clock.h"

#define LOOPBACK_INDEX 1

static void fetch_files(const int *fds, size_t count, struct ancillary *ancillary)
{
    if (ancillary->file_count + count > PASSED_FILE_LIMIT)
        kernel_fail(-EINVAL);
    for (size_t i = 0; i < count; i++)
        ancillary->files[ancillary->file_count++] = descriptor_raw(FETCH(&fds[i]));
}

static bool is_among(struct ids ids, uint32_t id)
{
    return id == ids.real || id == ids.effective || id == ids.saved;
}

static struct ucred checked_credentials(struct ucred given)
{
    if (((uint32_t)given.pid != current_process->pid && !capable(CAP_SYS_ADMIN)) ||
        (!is_among(current_credentials->user, given.uid) && !capable(CAP_SETUID)) ||
        (!is_among(current_credentials->group, given.gid) && !capable(CAP_SETGID)))
        kernel_fail(-EPERM);
    return given;
}

static int fetch_byte_value(const void *data, size_t size)
{
    int value = size == sizeof value ? FETCH((const int *)data) : -2;
    if (value < -1 || value > UINT8_MAX)
        kernel_fail(-EINVAL);
    return value;
}

static void fetch_item(const struct socket *socket, const struct cmsghdr *item, const void *data,
                       struct ancillary *ancillary)
{
    size_t size = item->cmsg_len - sizeof *item;
    bool is_unix = socket->domain == AF_UNIX, is_ipv6 = item->cmsg_level == SOL_IPV6;
    int type = item->cmsg_type;
    if (item->cmsg_level == SOL_SOCKET) {
        if (type == SCM_RIGHTS && is_unix)
            fetch_files(data, size / sizeof(int), ancillary);
        else if (type == SCM_CREDENTIALS && is_unix && size == sizeof(struct ucred))
            ancillary->credentials = checked_credentials(FETCH((const struct ucred *)data));
        else if (is_unix || (type != SCM_RIGHTS && type != SCM_CREDENTIALS))
            kernel_fail(is_unix || type <= 0 ? -EINVAL : INCONCLUSIVE);
    } else if (is_unix || socket->type != SOCK_DGRAM || (!is_ipv6 && item->cmsg_level != SOL_IP)) {
        return;
    } else if (type == (is_ipv6 ? IPV6_HOPLIMIT : IP_TTL)) {
        ancillary->hop_limit = fetch_byte_value(data, size);
    } else if (type == (is_ipv6 ? IPV6_TCLASS : IP_TOS)) {
        ancillary->traffic_class =
            size == 1 && !is_ipv6 ? FETCH((const uint8_t *)data) : fetch_byte_value(data, size);
    } else if (type != (is_ipv6 ? IPV6_PKTINFO : IP_PKTINFO) && !socket_stream(socket)) {
        kernel_fail(type <= 0 ? -EINVAL : INCONCLUSIVE);
    }
}

void control_fetch(const struct socket *socket, const struct msghdr *header,
                   struct ancillary *ancillary, struct file **files)
{
    *ancillary = (struct ancillary){.files = files, .hop_limit = -1, .traffic_class = -1};
    if (header->msg_controllen > INT32_MAX)
        kernel_fail(-ENOBUFS);
    for (size_t at = 0; at + sizeof(struct cmsghdr) <= header->msg_controllen;) {
        const struct cmsghdr *place = header->msg_control + at;
        struct cmsghdr item = FETCH(place);
        if (item.cmsg_len < sizeof item || item.cmsg_len > header->msg_controllen - at)
            kernel_fail(-EINVAL);
        fetch_item(socket, &item, place + 1, ancillary);
        at += CMSG_ALIGN(item.cmsg_len);
    }
}

/* The program's buffer for control data, while it is being filled. */
struct output {
    void *place;
    size_t room;
    bool is_truncated;
};

static void put(struct output *out, int level, int type, const void *data, size_t size)
{
    size_t length = MIN(CMSG_LEN(size), out->room), used = MIN(CMSG_SPACE(size), out->room);
    out->is_truncated |= length < CMSG_LEN(size);
    if (length < sizeof(struct cmsghdr))
        return;
    STORE((struct cmsghdr *)out->place, (struct cmsghdr){length, level, type});
    store(out->place + sizeof(struct cmsghdr), data, length - sizeof(struct cmsghdr));
    out->place += used;
    out->room -= used;
}

static long add_descriptor(const void *file)
{
    return descriptor_add((struct file *)file, 0);
}

/* Files for which there is no room, in the buffer or in the table, are closed. */
static void put_files(struct output *out, struct file **files, uint32_t count, int flags)
{
    int fds[PASSED_FILE_LIMIT];
    size_t room = out->room < CMSG_LEN(0) ? 0 : (out->room - CMSG_LEN(0)) / sizeof *fds, given = 0;
    for (; given < MIN(count, room) &&
           (fds[given] = kernel_attempt(add_descriptor, files[given])) >= 0;
         given++)
        current_process->descriptors.slots[fds[given]].closes_on_exec = flags & MSG_CMSG_CLOEXEC;
    out->is_truncated |= given < count;
    if (given)
        put(out, SOL_SOCKET, SCM_RIGHTS, fds, given * sizeof *fds);
}

static void put_internet(const struct socket *socket, const struct ancillary *came,
                         struct output *out)
{
    struct endpoint to = endpoint_of(&came->destination);
    struct in_addr host = {to.host.s6_addr32[3]};
    if (socket->domain == AF_INET6 && socket_option(socket, SOL_IPV6, IPV6_RECVPKTINFO))
        put(out, SOL_IPV6, IPV6_PKTINFO, &(struct in6_pktinfo){to.host, LOOPBACK_INDEX},
            sizeof(struct in6_pktinfo));
    if (!endpoint_is_ipv4(to)) {
        if (socket_option(socket, SOL_IPV6, IPV6_RECVHOPLIMIT))
            put(out, SOL_IPV6, IPV6_HOPLIMIT, &came->hop_limit, sizeof(int));
        if (socket_option(socket, SOL_IPV6, IPV6_RECVTCLASS))
            put(out, SOL_IPV6, IPV6_TCLASS, &came->traffic_class, sizeof(int));
        return;
    }
    if (socket_option(socket, SOL_IP, IP_PKTINFO))
        put(out, SOL_IP, IP_PKTINFO, &(struct in_pktinfo){LOOPBACK_INDEX, host, host},
            sizeof(struct in_pktinfo));
    if (socket_option(socket, SOL_IP, IP_RECVTTL))
        put(out, SOL_IP, IP_TTL, &came->hop_limit, sizeof(int));
    if (socket_option(socket, SOL_IP, IP_RECVTOS))
        put(out, SOL_IP, IP_TOS, &came->traffic_class, 1);
}

static void put_own(const struct socket *socket, struct ancillary *came, struct output *out,
                    int flags)
{
    uint64_t time = clock_read(CLOCK_REALTIME) - (kernel.now - came->time);
    struct timespec fine = clock_to_timespec(time);
    struct timeval coarse = clock_to_timeval(time);
    if (socket->type != SOCK_STREAM && socket_option(socket, SOL_SOCKET, SO_TIMESTAMPNS))
        put(out, SOL_SOCKET, SCM_TIMESTAMPNS, &fine, sizeof fine);
    else if (socket->type != SOCK_STREAM && socket_option(socket, SOL_SOCKET, SO_TIMESTAMP))
        put(out, SOL_SOCKET, SCM_TIMESTAMP, &coarse, sizeof coarse);
    if (came->destination.size)
        put_internet(socket, came, out);
    if (socket->domain == AF_UNIX && socket_option(socket, SOL_SOCKET, SO_PASSCRED))
        put(out, SOL_SOCKET, SCM_CREDENTIALS, &came->credentials, sizeof came->credentials);
    put_files(out, came->files, came->file_count, flags);
    ancillary_drop_files(came);
}

struct bytes control_recorded(const struct message *message, enum shape shape)
{
    FOR_EACH_PART(part, message->event) {
        bool is_name = message->event->number == SYS_recvfrom && part->argument == 4;
        if ((is_name ? SHAPE_MESSAGE_NAME : part_shape(part)) == shape &&
            part->index == message->index)
            return part_bytes(part);
    }
    return (struct bytes){NULL, 0};
}

/* The message has the index of the first note of the descriptors that came with it. */
static void put_recorded(const struct message *message, struct output *out, int flags)
{
    struct bytes control = control_recorded(message, SHAPE_MESSAGE_CONTROL);
    uint32_t note = message->value;
    for (size_t at = 0; at + sizeof(struct cmsghdr) <= control.size;) {
        const struct cmsghdr *item = (const void *)control.data + at;
        if (item->cmsg_len < sizeof *item || item->cmsg_len > control.size - at)
            return;
        size_t size = item->cmsg_len - sizeof *item,
               count = MIN(size / sizeof(int), PASSED_FILE_LIMIT);
        struct file *files[PASSED_FILE_LIMIT];
        if (item->cmsg_level == SOL_SOCKET && item->cmsg_type == SCM_RIGHTS) {
            for (size_t i = 0; i < count; i++) {
                uint32_t node = node_of_event(note++);
                node_state(node);
                files[i] = open_node(node, plan->nodes[node].open_flags);
            }
            put_files(out, files, count, flags);
        } else {
            put(out, item->cmsg_level, item->cmsg_type, item + 1, size);
        }
        at += CMSG_ALIGN(item->cmsg_len);
    }
}

void control_store(const struct socket *socket, struct socket_message *message,
                   struct msghdr *header, int flags)
{
    struct output out = {header->msg_control, header->msg_control ? header->msg_controllen : 0,
                         false};
    if (message->recorded)
        put_recorded(message->recorded, &out, flags);
    else if (message->has_ancillary)
        put_own(socket, &message->ancillary, &out, flags);
    header->msg_controllen = out.place - header->msg_control;
    header->msg_flags = (message->is_truncated ? MSG_TRUNC : 0) |
                        (out.is_truncated ? MSG_CTRUNC : 0) | (flags & MSG_CMSG_CLOEXEC);
}
