/* Setting the kernel up in a world. */
#include "model/model.h"

#include "model/decoded/plaintext.h"
#include "model/fs/descriptors.h"
#include "model/fs/lookup.h"
#include "model/fs/open.h"
#include "model/mm/mapping.h"
#include "model/net/socket_file.h"
#include "model/proc/process.h"
#include "model/sched/clock.h"

static struct inode *directory_at(const char *path)
{
    struct lookup lookup = lookup_from(kernel.root, kernel.root, path);
    lookup_follow(&lookup);
    return lookup_found(&lookup);
}

static long find_directories(const void *unused)
{
    struct credentials *own = current_credentials;
    uint64_t capabilities = own->effective;
    (void)unused;
    current_process->root = current_process->directory = kernel.root;
    /* The process is there already, whether or not it could get there now. */
    own->effective = ~0UL;
    current_process->root = directory_at(kernel.world->root_directory);
    current_process->directory = directory_at(kernel.world->directory);
    return own->effective = capabilities, 0;
}

static long enter(const void *argument)
{
    const struct world *world = kernel.world = argument;
    kernel.nodes = kernel.nodes ?: kernel_allocate(plan->node_count * sizeof *kernel.nodes);
    kernel.now = MAX(kernel.now, world->start_time);
    kernel.horizon = kernel.signals_arrived = kernel.next_refusal = kernel.last_recalled = 0;
    kernel.next_reading = 0;
    kernel.sockets = NULL;
    if (world->generations == 1) {
        clock_start();
        process_start();
    } else {
        process_enter_child();
    }
    kernel.root = inode_of_known(world->root);
    return find_directories(NULL);
}

void model_start(const struct world *world)
{
    static const struct model_hooks none;
    kernel.hooks = &none;
    plaintext_start();
    kernel_attempt(enter, world);
}

/* The file keeps its place in the table and in epoll's lists, but its other end is now outside. */
static void move_to_world(struct file *file, const struct inherited *entry)
{
    const struct socket *old = socket_of_file(file);
    const struct file *new = open_node(entry->node, file->flags);
    struct socket *socket = socket_of_file(new);
    if (old && socket) {
        socket->file = file;
        socket->options = old->options;
        socket->shut = old->shut;
        socket->state = old->state;
        socket->is_bound = old->is_bound;
        socket->local = old->local;
    }
    FOR_EACH_MAPPING(piece, 0, RUNTIME_START)
        if (piece.file == file->inode)
            mappings_set((piece.file = new->inode, piece));
    if (inode_is(new->inode, S_IFREG) && inode_is(file->inode, S_IFREG))
        new->inode->content.is_mapped |= file->inode->content.is_mapped;
    file->operations = new->operations;
    file->inode = new->inode;
    file->dentry = new->dentry;
    file->node = new->node;
    file->stream = new->stream;
    file->data = new->data;
}

static long inherit(const void *argument)
{
    const struct inherited *entry = argument;
    struct file *file = descriptor_find(entry->number);
    if (!file) {
        file = descriptor_find(entry->shares) ?: open_node(entry->node, entry->flags);
        file->position = entry->offset;
        descriptor_install(entry->number, file, entry->flags & O_CLOEXEC);
    } else if (entry->shares == entry->number && file->inode != kernel.anonymous) {
        move_to_world(file, entry);
    }
    file->console = entry->console;
    return 0;
}

static void inherit_all(void)
{
    for (uint32_t i = 0; i < kernel.world->inherited_count; i++)
        kernel_attempt(inherit, &kernel.world->inherited[i]);
}

void model_enter_child(const struct world *world)
{
    kernel_attempt(enter, world);
    inherit_all();
}

static long start_program(const void *launch)
{
    descriptors_close_on_exec();
    if (!current_process->program)
        inherit_all();
    process_exec(launch);
    return 0;
}

void model_exec(const struct launch *launch)
{
    kernel_attempt(start_program, launch);
}
