/* Which calls can fail, and how. */
#include "model/faults.h"

#include <sys/socket.h>

#include "load/launch.h"
#include "load/memory.h"
#include "model/fs/descriptors.h"
#include "model/sched/tasks.h"

static struct {
    struct bytes schedule; /* the bytes not used yet */
    /* malloc falls back on other calls, so once one allocation fails, all later ones do. */
    bool is_out_of_memory;
} faults PROGRAM_STATE;

void faults_begin(void)
{
    const struct node *node = &model.world->nodes[model.world->fault_node];
    if (!node->message_count ||
        model.world->messages[node->first_message].snapshot_point != model.horizon)
        return;
    faults.schedule = message_bytes(node->first_message);
    message_was_read(node->first_message);
}

static uint8_t next_choice(void)
{
    if (!faults.schedule.size)
        return 0;
    faults.schedule.size--;
    return *faults.schedule.data++;
}

static bool fail_transfer(struct call *call)
{
    const struct description *description = descriptor_find(call->args[0]);
    enum node_kind kind = description ? description->object->kind : NODE_NULL;
    bool reads = call->number == SYS_read || call->number == SYS_recvfrom;
    bool is_stream = kind == NODE_STREAM ||
                     (kind == NODE_SOCKET && description->object->socket.type == SOCK_STREAM);
    uint8_t choice = next_choice();
    if (!choice || (kind != NODE_FILE && !is_stream))
        return false;
    /* Reading a file is never cut short, nor is a small write to a pipe. */
    bool may_be_short = reads ? is_stream : kind != NODE_STREAM;
    if (choice % 2 && may_be_short && call->args[2] > 1) {
        call->args[2] = 1 + choice / 2 % (call->args[2] - 1);
        return false;
    }
    if (S_ISFIFO(description->object->mode))
        return false;
    call->result = kind == NODE_SOCKET ? -ECONNRESET : kind == NODE_FILE && !reads ? -ENOSPC : -EIO;
    return true;
}

static bool fail_allocation(struct call *call)
{
    uint64_t heap_end = memory_brk(0);
    faults.is_out_of_memory |= next_choice();
    call->result = call->number == SYS_brk ? (long)heap_end : -ENOMEM;
    return faults.is_out_of_memory && (call->number != SYS_brk || call->args[0] > heap_end);
}

bool faults_inject(struct call *call)
{
    /* A call that is retried after blocking has already used its byte of the schedule. */
    if ((!faults.schedule.size && !faults.is_out_of_memory) || current_task->wait.is_blocked ||
        launch_is_loader(current->context.rip))
        return false;
    switch (call->number) {
    case SYS_read:
    case SYS_write:
    case SYS_recvfrom:
    case SYS_sendto:
        return fail_transfer(call);
    case SYS_brk:
    case SYS_mmap:
    case SYS_mremap:
        return fail_allocation(call);
    case SYS_clone:
    case SYS_fork:
    case SYS_vfork:
        call->result = -EAGAIN;
        return next_choice();
    case SYS_pipe:
    case SYS_pipe2:
    case SYS_socketpair:
        call->result = -ENFILE;
        return next_choice();
    default:
        call->result = -ENFILE;
        return call_row(call->number)->result_type == ARGUMENT_FD && next_choice();
    }
}
