/* Which calls can fail, and how. */
#include "model/faults.h"

#include "load/launch.h"
#include "load/memory.h"
#include "model/fs/descriptors.h"
#include "model/fs/regular.h"
#include "model/net/socket_file.h"

void faults_begin(void)
{
    const struct node *node = &plan->nodes[kernel.world->fault_node];
    if (!node->message_count ||
        plan->messages[node->first_message].snapshot_point != kernel.horizon)
        return;
    kernel.fault_schedule = message_bytes(node->first_message);
    message_was_read(node->first_message);
}

static uint8_t next_choice(void)
{
    if (!kernel.fault_schedule.size)
        return 0;
    kernel.fault_schedule.size--;
    return *kernel.fault_schedule.data++;
}

static bool fail_transfer(struct call *call)
{
    const struct file *file = descriptor_find(call->args[0]);
    const struct socket *socket = file ? socket_of_file(file) : NULL;
    bool reads = call->number == SYS_read || call->number == SYS_recvfrom;
    bool is_regular = file && file->operations == &regular_operations;
    bool is_stream = file && file->stream && (!socket || socket->type == SOCK_STREAM);
    uint8_t choice = next_choice();
    if (!choice || (!is_regular && !is_stream))
        return false;
    /* Reading a file is never cut short, nor is a small write to a pipe. */
    bool may_be_short = reads ? is_stream : is_regular || socket;
    if (choice % 2 && may_be_short && call->args[2] > 1) {
        call->args[2] = 1 + choice / 2 % (call->args[2] - 1);
        return false;
    }
    if (inode_is(file->inode, S_IFIFO))
        return false;
    call->result = socket ? -ECONNRESET : is_regular && !reads ? -ENOSPC : -EIO;
    return true;
}

/* malloc falls back on other calls, so once one allocation fails, all later ones do. */
static bool fail_allocation(struct call *call)
{
    uint64_t heap_end = memory_brk(0);
    kernel.is_out_of_memory |= next_choice();
    call->result = call->number == SYS_brk ? (long)heap_end : -ENOMEM;
    return kernel.is_out_of_memory && (call->number != SYS_brk || call->args[0] > heap_end);
}

bool faults_inject(struct call *call)
{
    if ((!kernel.fault_schedule.size && !kernel.is_out_of_memory) ||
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
