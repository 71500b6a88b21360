/* Describing descriptors, copying small files and surveying the machine. */
#include "record/notes.h"

#include <asm/ioctls.h>
#include <linux/capability.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "base/sys.h"
#include "base/text.h"
#include "record/descriptors.h"
#include "record/log.h"
#include "record/watch.h"

/* A file up to this size is kept whole, since a changed run may read any part of it. */
#define WHOLE_FILE_LIMIT (256 * 1024)
#define CONTENT_CHUNK (1024 * 1024UL)
#define INHERITED_LIMIT 1024
#define INTERFACE_LIMIT 32
#define IO_PRIORITY_OF_PROCESS 1
#define PERSONALITY_QUERY 0xffffffff

static long survey(long number, long a, long b, long c, long d)
{
    struct call call = {number, {a, b, c, d}, 0};
    struct before before;
    parts_prepare(&call, &before);
    call.result = sys_call(number, a, b, c, d, 0, 0);
    log_call(EVENT_SURVEY, 0, &call, &before);
    return call.result;
}

size_t descriptor_path(int fd, char path[PATH_LIMIT])
{
    struct text link;
    link.size = 0;
    text_add(&link, "/proc/thread-self/fd/%d", fd);
    long size = sys(readlink, link.data, path, PATH_LIMIT - 1);
    path[MAX(size, 0)] = 0;
    return MAX(size, 0);
}

void note_content(int fd, uint64_t offset, uint64_t size)
{
    static uint8_t chunk[CONTENT_CHUNK];
    for (uint64_t end = offset + size; offset < end; offset += sizeof chunk) {
        long count = sys(pread64, fd, chunk, MIN(end - offset, sizeof chunk), offset);
        /* A large sparse file should not make a large recording. */
        bool is_blank = count == sizeof chunk && !chunk[0] && !memcmp(chunk, chunk + 1, count - 1);
        struct event event = {.kind = EVENT_CONTENT, .result = count, .args = {fd, offset}};
        if (count > 0)
            log_event(event, &(struct bytes){chunk, count}, !is_blank);
    }
}

static bool is_worth_copying(const struct stat *status, const char *path)
{
    static uint64_t copied[1024];
    if (!S_ISREG(status->st_mode) || status->st_size > WHOLE_FILE_LIMIT ||
        !strncmp(path, "/sys/", 5) || !strncmp(path, "/proc/", 6))
        return false;
    uint64_t hash = hash_step(hash_step(status->st_dev, status->st_ino), event_log.process);
    hash = hash_step(hash_step(hash, status->st_mtim.tv_sec), status->st_mtim.tv_nsec);
    bool is_new = copied[hash % COUNT(copied)] != hash;
    copied[hash % COUNT(copied)] = hash;
    return is_new;
}

static int socket_option(int fd, int option)
{
    int value = 0;
    sys(getsockopt, fd, SOL_SOCKET, option, &value, &(socklen_t){sizeof value});
    return value;
}

static struct bytes socket_address(long number, int fd, struct sockaddr_storage *address)
{
    socklen_t size = sizeof *address;
    long failed = sys_call(number, fd, (long)address, (long)&size, 0, 0, 0);
    return (struct bytes){(uint8_t *)address, failed ? 0 : MIN(size, sizeof *address)};
}

/* The name that /proc would give the descriptor that a call creates, for a process that has lost
 * /proc by chroot. A file is named by the path that opened it instead. */
static const char *anonymous_name(long number)
{
    switch (number) {
    case SYS_epoll_create:
    case SYS_epoll_create1:
        return "anon_inode:[eventpoll]";
    case SYS_eventfd:
    case SYS_eventfd2:
        return "anon_inode:[eventfd]";
    case SYS_timerfd_create:
        return "anon_inode:[timerfd]";
    case SYS_signalfd:
    case SYS_signalfd4:
        return "anon_inode:[signalfd]";
    case SYS_inotify_init:
    case SYS_inotify_init1:
        return "anon_inode:inotify";
    case SYS_pipe:
    case SYS_pipe2:
        return "pipe:";
    default:
        return "";
    }
}

static void note_named_descriptor(int fd, enum origin origin, const char *fallback)
{
    char path[PATH_LIMIT];
    struct stat status;
    struct sockaddr_storage local, remote;
    if (sys(fstat, fd, &status))
        return;
    if (!descriptor_path(fd, path))
        memcpy(path, fallback, strlen(fallback) + 1);
    struct bytes parts[4] = {
        [DESCRIPTOR_PATH] = {(uint8_t *)path, strlen(path)},
        [DESCRIPTOR_STAT] = {(uint8_t *)&status, sizeof status},
    };
    struct event event = {.kind = EVENT_DESCRIPTOR, .args = {fd}};
    long flags = sys(fcntl, fd, F_GETFL) | (sys(fcntl, fd, F_GETFD) ? O_CLOEXEC : 0);
    event.args[DESCRIPTOR_FLAGS] = flags;
    if (S_ISREG(status.st_mode)) {
        if (flags & O_ACCMODE)
            watch_opened_for_writing(&status);
        long offset = sys(lseek, fd, 0, SEEK_CUR);
        event.args[DESCRIPTOR_OFFSET] = MAX(offset, 0);
    } else if (S_ISSOCK(status.st_mode)) {
        event.args[DESCRIPTOR_DOMAIN] = socket_option(fd, SO_DOMAIN);
        event.args[DESCRIPTOR_TYPE] = socket_option(fd, SO_TYPE);
        event.args[DESCRIPTOR_PROTOCOL] = socket_option(fd, SO_PROTOCOL);
        parts[DESCRIPTOR_LOCAL] = socket_address(SYS_getsockname, fd, &local);
        parts[DESCRIPTOR_REMOTE] = socket_address(SYS_getpeername, fd, &remote);
    }
    if (origin != ORIGIN_INHERITED)
        descriptor_opened(fd, &status, path);
    event.flags = descriptor_console(fd);
    log_event(event, parts, COUNT(parts));

    uint8_t answer[64];
    if (S_ISCHR(status.st_mode) && !survey(SYS_ioctl, fd, TCGETS, (long)answer, 0)) {
        survey(SYS_ioctl, fd, TIOCGWINSZ, (long)answer, 0);
        survey(SYS_ioctl, fd, TIOCGPGRP, (long)answer, 0);
    }
    bool readable = (flags & O_ACCMODE) != O_WRONLY && !(flags & O_PATH);
    if (origin != ORIGIN_LOADER && readable && is_worth_copying(&status, path))
        note_content(fd, 0, status.st_size);
}

void note_descriptor(int fd, enum origin origin)
{
    note_named_descriptor(fd, origin, "");
}

void notes_at_start(void)
{
    static const long plain[] = {SYS_getuid,  SYS_geteuid, SYS_getgid, SYS_getegid,
                                 SYS_getppid, SYS_getpgrp, SYS_getsid, SYS_getpgid};
    uint8_t buffer[PATH_LIMIT];
    long answer = (long)buffer;
    for (size_t i = 0; i < COUNT(plain); i++)
        survey(plain[i], 0, 0, 0, 0);
    survey(SYS_uname, answer, 0, 0, 0);
    survey(SYS_sysinfo, answer, 0, 0, 0);
    survey(SYS_times, answer, 0, 0, 0);
    survey(SYS_getcwd, answer, sizeof buffer, 0, 0);
    survey(SYS_getresuid, answer, answer + 4, answer + 8, 0);
    survey(SYS_getresgid, answer, answer + 4, answer + 8, 0);
    survey(SYS_getrusage, RUSAGE_SELF, answer, 0, 0);
    survey(SYS_getrusage, RUSAGE_CHILDREN, answer, 0, 0);
    survey(SYS_getrusage, RUSAGE_THREAD, answer, 0, 0);
    survey(SYS_sched_getaffinity, 0, 1024, answer, 0);
    survey(SYS_getgroups, sizeof buffer / sizeof(gid_t), answer, 0, 0);
    survey(SYS_capget, (long)&(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3, 0},
           answer, 0, 0);
    for (int capability = 0; capability <= CAP_CHECKPOINT_RESTORE; capability++)
        if (sys(prctl, PR_CAPBSET_READ, capability) <= 0)
            survey(SYS_prctl, PR_CAPBSET_READ, capability, 0, 0);
    survey(SYS_prctl, PR_GET_TIMERSLACK, 0, 0, 0);
    survey(SYS_prctl, PR_GET_NO_NEW_PRIVS, 0, 0, 0);
    survey(SYS_getpriority, PRIO_PROCESS, 0, 0, 0);
    survey(SYS_sched_getscheduler, 0, 0, 0, 0);
    survey(SYS_sched_getparam, 0, answer, 0, 0);
    survey(SYS_ioprio_get, IO_PRIORITY_OF_PROCESS, 0, 0, 0);
    survey(SYS_personality, PERSONALITY_QUERY, 0, 0, 0);
    survey(SYS_statfs, (long)".", answer, 0, 0);
    survey(SYS_clock_getres, CLOCK_REALTIME_COARSE, answer, 0, 0);
    survey(SYS_clock_getres, CLOCK_MONOTONIC_COARSE, answer, 0, 0);
    sys(umask, survey(SYS_umask, 0, 0, 0, 0));
    for (int resource = 0; resource < RLIM_NLIMITS; resource++)
        survey(SYS_getrlimit, resource, answer, 0, 0);
    for (int clock = 0; clock <= CLOCK_TAI; clock++)
        survey(SYS_clock_gettime, clock, answer, 0, 0);
    for (int fd = 0; fd < INHERITED_LIMIT; fd++)
        if (!descriptor_is_ours(fd))
            note_descriptor(fd, ORIGIN_INHERITED);
}

/* A program that knows of a network interface may ask more about it in a changed run. */
static void note_interface(int fd, const struct ifreq *known)
{
    static const uint32_t requests[] = {SIOCGIFFLAGS, SIOCGIFADDR,   SIOCGIFBRDADDR, SIOCGIFNETMASK,
                                        SIOCGIFMTU,   SIOCGIFHWADDR, SIOCGIFINDEX};
    static char seen[INTERFACE_LIMIT][IFNAMSIZ];
    size_t slot = 0;
    while (slot < COUNT(seen) && *seen[slot] && strncmp(seen[slot], known->ifr_name, IFNAMSIZ))
        slot++;
    if (slot == COUNT(seen) || *seen[slot])
        return;
    memcpy(seen[slot], known->ifr_name, IFNAMSIZ);
    for (size_t i = 0; i < COUNT(requests); i++)
        survey(SYS_ioctl, fd, requests[i], (long)memcpy(&(struct ifreq){0}, seen[slot], IFNAMSIZ),
               0);
}

static void note_passed_descriptors(struct msghdr *header)
{
    char *end = header->msg_control + header->msg_controllen;
    for (struct cmsghdr *item = CMSG_FIRSTHDR(header);
         item && (char *)(item + 1) <= end && item->cmsg_len >= sizeof *item;
         item = (void *)item + CMSG_ALIGN(item->cmsg_len)) {
        if (item->cmsg_level != SOL_SOCKET || item->cmsg_type != SCM_RIGHTS)
            continue;
        for (int *fd = (int *)CMSG_DATA(item); (char *)fd < (char *)item + item->cmsg_len; fd++)
            note_descriptor(*fd, ORIGIN_PROGRAM);
    }
}

void notes_after_call(const struct call *call, bool from_loader)
{
    if (is_error(call->result) && !(call->number == SYS_connect && call->result == -EINPROGRESS))
        return;
    switch (call->number) {
    case SYS_pipe:
    case SYS_pipe2:
    case SYS_socketpair: {
        const int *pair = (int *)call->args[call->number == SYS_socketpair ? 3 : 0];
        note_named_descriptor(pair[0], ORIGIN_PROGRAM, anonymous_name(call->number));
        note_named_descriptor(pair[1], ORIGIN_PROGRAM, anonymous_name(call->number));
        break;
    }
    case SYS_bind:
    case SYS_connect:
    case SYS_listen:
        note_descriptor(call->args[0], ORIGIN_PROGRAM);
        break;
    case SYS_recvmsg:
        note_passed_descriptors((struct msghdr *)call->args[1]);
        break;
    case SYS_recvmmsg:
        for (long i = 0; i < call->result; i++)
            note_passed_descriptors(&((struct mmsghdr *)call->args[1])[i].msg_hdr);
        break;
    case SYS_ioctl:
        if ((uint32_t)call->args[1] == TIOCGPTPEER)
            note_descriptor(call->result, ORIGIN_PROGRAM);
        if ((uint32_t)call->args[1] == SIOCGIFNAME || (uint32_t)call->args[1] == SIOCGIFINDEX ||
            (uint32_t)call->args[1] == SIOCGIFFLAGS)
            note_interface(call->args[0], (const struct ifreq *)call->args[2]);
        break;
    default:
        if (call_row(call->number)->result_type == ARGUMENT_FD)
            note_named_descriptor(call->result, from_loader ? ORIGIN_LOADER : ORIGIN_PROGRAM,
                                  anonymous_name(call->number));
    }
}
