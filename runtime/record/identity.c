/* /proc/self/exe and /proc/self/auxv. The real auxv would also reveal the vDSO. */
#include "record/identity.h"

#include <unistd.h>

#include "base/guest.h"
#include "base/sys.h"
#include "base/text.h"

#define LONGEST_NAME 32

struct identity identity;

/* The part of a path after /proc/self/ or an equivalent prefix, or else "". */
static const char *own_entry(const char *path)
{
    if (guest_strnlen(path, LONGEST_NAME) < 0 || strncmp(path, "/proc/", strlen("/proc/")))
        return "";
    struct text by_pid = {0};
    text_add(&by_pid, "/proc/%ld/", sys(getpid));
    const char *folders[] = {"/proc/self/", "/proc/thread-self/", by_pid.data};
    for (size_t i = 0; i < COUNT(folders); i++)
        if (!strncmp(path, folders[i], strlen(folders[i])))
            return path + strlen(folders[i]);
    return "";
}

static long read_link(void *buffer, int room)
{
    long size = MIN((long)strlen(identity.path), room);
    return size <= 0 ? -EINVAL : guest_copy(buffer, identity.path, size) ? size : -EFAULT;
}

static long open_auxiliary(int flags)
{
    long fd = sys(memfd_create, "auxv", flags & O_CLOEXEC ? MFD_CLOEXEC : 0);
    if (!is_error(fd))
        sys(pwrite64, fd, identity.auxiliary.data, identity.auxiliary.size, 0);
    return fd;
}

bool identity_redirect(struct call *call)
{
    const struct call_row *row = call_row(call->number);
    unsigned i = row->arguments[0].type == ARGUMENT_DIRFD;
    const char *entry =
        row->arguments[i].type == ARGUMENT_PATH ? own_entry((char *)call->args[i]) : "";
    if (!strcmp(entry, "auxv") && (call->number == SYS_open || call->number == SYS_openat)) {
        call->result = open_auxiliary(call->args[i + 1]);
        return true;
    }
    if (strcmp(entry, "exe"))
        return false;
    call->args[i] = (uint64_t)identity.path;
    if (call->number != SYS_readlink && call->number != SYS_readlinkat)
        return false;
    call->result = read_link((void *)call->args[i + 1], call->args[i + 2]);
    return true;
}
