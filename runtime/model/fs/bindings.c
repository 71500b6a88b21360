/* Binding the node and the stream of each inherited file. */
#include "model/fs/bindings.h"

#include "model/fs/descriptors.h"
#include "model/fs/sightings.h"
#include "model/fs/stream.h"
#include "model/proc/tree.h"

static void bind(struct process *child, const struct file *file, void *field, const void *value)
{
    struct binding *binding = child->bindings;
    while (binding && binding->field != field)
        binding = binding->next;
    if (binding)
        binding->value = value;
    else
        child->bindings = NEW(struct binding, child->bindings, field, value, file);
}

static void inherit(struct process *child, struct file *file, const struct node *node)
{
    if (!file || !file->node || !nodes_are_of_one_file(file->node, node))
        return;
    bind(child, file, &file->node, node);
    if (file->stream && node->message_count)
        bind(child, file, &file->stream, stream_of(node));
    if (inode_is(file->inode, S_IFREG))
        sightings_offer_node(file->inode, node);
}

void bindings_inherit(struct process *child, const struct world *world)
{
    for (const struct binding *each = current_process->bindings; each; each = each->next)
        if (each->file->references)
            bind(child, each->file, each->field, *each->field);
    for (uint32_t i = 0; world && i < world->inherited_count; i++)
        inherit(child, descriptor_find(world->inherited[i].number),
                &plan->nodes[world->inherited[i].node]);
}
