/* Refusing calls in ways that programs fall back from, and warning of gaps in the tables. */
#include "record/refusals.h"

#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/guest.h"
#include "base/report.h"
#include "record/descriptors.h"

static bool is_first_sight(uint64_t key)
{
    static uint64_t seen[64];
    static size_t count;
    for (size_t i = 0; i < count; i++)
        if (seen[i] == key)
            return false;
    if (count == COUNT(seen))
        return false;
    seen[count++] = key;
    return true;
}

static void warn_of_gap(const struct call *call)
{
    const struct call_row *row = call_row(call->number);
    uint32_t value = call_request_value(call);
    if (row->treatment == TREATMENT_UNLISTED) {
        if (is_first_sight(~call->number))
            warn("refused syscall %ld, which syscall.tab does not list", call->number);
    } else if (row->treatment != TREATMENT_DECLINED && !call_request(call) &&
               is_first_sight((uint64_t)call->number << 32 | value)) {
        warn("refused %s 0x%x, whose buffer is unknown. To allow it, put a row such as "
             "\"MY_REQUEST 0x%x in 4\" in ./%s.tab",
             row->name, value, value, row->name);
    }
}

static bool connects_to_x_server(const struct call *call)
{
    static const char folder[] = "/tmp/.X11-unix/";
    struct sockaddr_un address = {0};
    return call->number == SYS_connect &&
           guest_copy(&address, (void *)call->args[1],
                      MIN((uint32_t)call->args[2], sizeof address)) &&
           address.sun_family == AF_UNIX &&
           !memcmp(address.sun_path + !*address.sun_path, folder, strlen(folder));
}

bool refuse(struct call *call)
{
    static bool is_x_client;
    is_x_client |= connects_to_x_server(call);
    call->result = call_refusal(call);
    if (call->result)
        warn_of_gap(call);
    /* Replay could not show output that never passed through the program. */
    if (call->number == SYS_sendfile && descriptor_console(call->args[0]))
        call->result = -EINVAL;
    /* X clients share images with the server this way. If it fails, they use the socket. */
    if (call->number == SYS_shmget && (int)call->args[0] == IPC_PRIVATE && is_x_client)
        call->result = -ENOSYS;
    /* Stores to shared memory are tracked by protecting pages of the usual size. */
    if ((call->number == SYS_shmget && call->args[2] & SHM_HUGETLB) ||
        (call->number == SYS_mmap && call->args[3] & MAP_HUGETLB && call->args[3] & MAP_SHARED))
        call->result = -ENOMEM;
    return call->result;
}
