/* What rtnetlink(7) and netdevice(7) say of the loopback interface. */
#include "model/net/interfaces.h"

#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <net/if_arp.h>

#include "model/net/data.h"
#include "model/net/outside.h"
#include "model/recall.h"

#define INDEX 1
#define NAME "lo"
#define MTU 65536
#define FLAGS (IFF_UP | IFF_LOOPBACK | IFF_RUNNING)

struct reply {
    struct nlmsghdr head;
    uint8_t body[128];
};

static void add(struct reply *reply, const void *bytes, size_t size)
{
    memcpy((uint8_t *)reply + reply->head.nlmsg_len, bytes, size);
    reply->head.nlmsg_len += NLMSG_ALIGN(size);
}

static void add_attribute(struct reply *reply, int type, const void *value, size_t size)
{
    add(reply, &(struct rtattr){RTA_LENGTH(size), type}, sizeof(struct rtattr));
    add(reply, value, size);
}

static struct reply begin(const struct socket *socket, struct nlmsghdr request, int type,
                          const void *body, size_t size)
{
    uint32_t port = ((const struct sockaddr_nl *)socket->local.bytes)->nl_pid;
    struct reply reply = {{sizeof reply.head, type, NLM_F_MULTI, request.nlmsg_seq, port}, {0}};
    add(&reply, body, size);
    return reply;
}

static void finish(struct socket *socket, struct reply reply)
{
    struct transfer transfer = transfer_of_kernel(&reply, reply.head.nlmsg_len);
    data_send_packet(socket, &transfer,
                     (struct ancillary){.sender = {sizeof(struct sockaddr_nl), {AF_NETLINK}}});
}

static void list_link(struct socket *socket, struct nlmsghdr request)
{
    struct ifinfomsg link = {.ifi_type = ARPHRD_LOOPBACK, .ifi_index = INDEX, .ifi_flags = FLAGS};
    struct reply reply = begin(socket, request, RTM_NEWLINK, &link, sizeof link);
    add_attribute(&reply, IFLA_IFNAME, NAME, sizeof NAME);
    add_attribute(&reply, IFLA_MTU, &(int){MTU}, sizeof(int));
    add_attribute(&reply, IFLA_ADDRESS, (uint8_t[6]){0}, 6);
    finish(socket, reply);
}

static void list_address(struct socket *socket, struct nlmsghdr request, int family)
{
    const uint8_t *host = family == AF_INET ? (uint8_t[]){127, 0, 0, 1} : (uint8_t[16]){[15] = 1};
    struct ifaddrmsg address = {family, family == AF_INET ? 8 : 128, IFA_F_PERMANENT, RT_SCOPE_HOST,
                                INDEX};
    struct reply reply = begin(socket, request, RTM_NEWADDR, &address, sizeof address);
    add_attribute(&reply, IFA_ADDRESS, host, family == AF_INET ? 4 : 16);
    if (family == AF_INET) {
        add_attribute(&reply, IFA_LOCAL, host, 4);
        add_attribute(&reply, IFA_LABEL, NAME, sizeof NAME);
    }
    finish(socket, reply);
}

static long bind_route(struct socket *socket, const struct address *address)
{
    if (address &&
        (address->size < sizeof(struct sockaddr_nl) || address_family(address) != AF_NETLINK))
        return -EINVAL;
    socket->local = address ? *address : (struct address){sizeof(struct sockaddr_nl), {AF_NETLINK}};
    struct sockaddr_nl *local = (void *)socket->local.bytes;
    local->nl_pid = local->nl_pid ?: current_process->pid;
    return 0;
}

static long send_route(struct socket *socket, struct transfer *transfer)
{
    struct {
        struct nlmsghdr head;
        uint8_t family;
    } request = {0};
    transfer_fetch(transfer, 0, &request, MIN(transfer->size, sizeof request));
    int type = request.head.nlmsg_type;
    if ((type != RTM_GETLINK && type != RTM_GETADDR) || !(request.head.nlmsg_flags & NLM_F_DUMP))
        return INCONCLUSIVE;
    if (!socket->local.size)
        bind_route(socket, NULL);
    if (type == RTM_GETLINK)
        list_link(socket, request.head);
    if (type == RTM_GETADDR && request.family != AF_INET6)
        list_address(socket, request.head, AF_INET);
    if (type == RTM_GETADDR && request.family != AF_INET)
        list_address(socket, request.head, AF_INET6);
    finish(socket, begin(socket, request.head, NLMSG_DONE, &(int){0}, sizeof(int)));
    return transfer->size;
}

const struct family route_family = {.bind = bind_route, .send = send_route};

long interfaces_control(uint32_t request, void *argument)
{
    long recorded = recall();
    recorded = recorded == INCONCLUSIVE ? recall_from_any() : recorded;
    if (recorded != INCONCLUSIVE || (request != SIOCGIFNAME && request != SIOCGIFINDEX &&
                                     request != SIOCGIFFLAGS && request != SIOCGIFMTU))
        return recorded;
    struct ifreq question = FETCH((struct ifreq *)argument);
    if (request == SIOCGIFNAME ? question.ifr_ifindex != INDEX
                               : strncmp(question.ifr_name, NAME, IFNAMSIZ))
        return -ENODEV;
    memcpy(question.ifr_name, NAME, sizeof NAME);
    question.ifr_ifindex = request == SIOCGIFFLAGS ? FLAGS : request == SIOCGIFMTU ? MTU : INDEX;
    STORE((struct ifreq *)argument, question);
    return 0;
}
