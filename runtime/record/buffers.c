/* Turning a call's parts into addresses. */
#include "record/buffers.h"

#include <linux/futex.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/sem.h>
#include <sys/shm.h>

#include "base/guest.h"
#include "base/sys.h"

struct walk {
    const struct call *call;
    range_visitor *visit;
};

void buffers_visit_irregular(const struct call *call, range_visitor *visit)
{
    int operation = call->number == SYS_futex ? (int)(call->args[1] & FUTEX_CMD_MASK) : -1;
    if (operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2 ||
        operation == FUTEX_TRYLOCK_PI || operation == FUTEX_UNLOCK_PI)
        visit(call->args[0], sizeof(uint32_t));
    if (operation == FUTEX_WAKE_OP)
        visit(call->args[4], sizeof(uint32_t));
    struct ifconf list;
    if (call->number == SYS_ioctl && (uint32_t)call->args[1] == SIOCGIFCONF &&
        guest_copy(&list, (void *)call->args[2], sizeof list) && list.ifc_buf)
        visit((uint64_t)list.ifc_buf, list.ifc_len);
    struct semid_ds set;
    int command = call->args[call->number == SYS_semctl ? 2 : 1];
    if (call->number == SYS_shmctl && command != IPC_RMID && command != IPC_SET && call->args[2])
        visit(call->args[2], sizeof(struct shmid_ds));
    if (call->number == SYS_semctl &&
        (command == IPC_STAT || command == IPC_INFO || command >= SEM_STAT))
        visit(call->args[3], sizeof set);
    /* SETALL only reads, but its values are needed in the log too. */
    if (call->number == SYS_semctl && (command == GETALL || command == SETALL) &&
        !sys(semctl, call->args[0], 0, IPC_STAT, &set))
        visit(call->args[3], set.sem_nsems * sizeof(short));
}

static void visit_vector(const struct iovec *vector, size_t count, size_t size,
                         range_visitor *visit)
{
    struct iovec item;
    for (size_t i = 0; i < MIN(count, VECTOR_LIMIT) && size; i++) {
        if (!guest_copy(&item, &vector[i], sizeof item))
            return;
        visit((uint64_t)item.iov_base, MIN(item.iov_len, size));
        size -= MIN(item.iov_len, size);
    }
}

static void visit_message(const struct mmsghdr *address, range_visitor *visit)
{
    struct msghdr header;
    if (!guest_copy(&header, address, sizeof header))
        return;
    visit((uint64_t)address, sizeof *address);
    visit((uint64_t)header.msg_name, header.msg_namelen);
    visit((uint64_t)header.msg_control, header.msg_controllen);
    visit_vector(header.msg_iov, header.msg_iovlen, INT32_MAX, visit);
}

static void visit_part(void *context, const struct part *part, const void *kept)
{
    const struct walk *walk = context;
    const uint64_t *argument = &walk->call->args[part->argument];
    if (kept || part_direction(part) != DIRECTION_IN)
        return;
    if (part_shape(part) == SHAPE_PLAIN)
        walk->visit(*argument, part->size);
    else if (part_shape(part) == SHAPE_IOVEC)
        visit_vector((void *)*argument, (uint32_t)argument[1], part->size, walk->visit);
    else if (part_shape(part) == SHAPE_MESSAGE_TOTALS)
        visit_message((struct mmsghdr *)*argument + part->index, walk->visit);
}

void buffers_visit_filled(const struct call *call, const struct before *before,
                          range_visitor *visit)
{
    parts_visit(call, before, visit_part, &(struct walk){call, visit});
    buffers_visit_irregular(call, visit);
}

void buffers_visit_possible(const struct call *call, const struct before *before,
                            range_visitor *visit)
{
    struct call fullest = *call;
    bool counts_messages = call->number == SYS_recvmmsg || call->number == SYS_sendmmsg;
    fullest.result = counts_messages ? MIN((uint32_t)call->args[2], VECTOR_LIMIT) : INT32_MAX;
    buffers_visit_filled(&fullest, before, visit);
}
