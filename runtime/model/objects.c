/* Making objects, and the one place where the patch replaces a message. */
#include "model/objects.h"

#include <sys/socket.h>

static struct object *recorded PROGRAM_STATE;

void objects_start(void)
{
    recorded = model_allocate(model.world->node_count * sizeof *recorded);
}

struct object *object_of_node(uint32_t index)
{
    if (index >= model.world->node_count)
        model_fail(UNANSWERABLE);
    struct object *object = &recorded[index];
    if (object->node)
        return object;
    const struct node *node = &model.world->nodes[index];
    object->node = node;
    object->kind = node->kind;
    object->mode = ((const struct stat *)node->status)->st_mode;
    object->target = node->target;
    if (node->kind == NODE_SOCKET) {
        object->socket.domain = node->domain;
        object->socket.type = node->type;
        object->socket.protocol = node->protocol;
        /* A socket that the process did not create itself starts in its recorded state. */
        object->socket.listens = !node->maker && node->flags & NODE_LISTENS;
        object->socket.is_connected = node->maker != SYS_socket && !(node->flags & NODE_LISTENS);
    } else if (node->kind == NODE_PIPE) {
        object->pipe.peer = object_of_node(node->peer);
        object->pipe.has_packets = node->type && node->type != SOCK_STREAM;
    }
    return object;
}

struct object *object_new(enum node_kind kind, uint32_t mode)
{
    struct object *object = model_allocate(sizeof *object);
    object->kind = kind;
    object->mode = mode;
    return object;
}

uint32_t object_node(const struct object *object)
{
    return object->node ? (uint32_t)(object->node - model.world->nodes) : NO_NODE;
}

uint64_t object_inode(const struct object *object)
{
    uint64_t made_up = (uint64_t)object - STATE_ARENA_START + (1UL << 30);
    return object->node ? ((const struct stat *)object->node->status)->st_ino : made_up;
}

bool object_has_flag(const struct object *object, enum node_flag flag)
{
    return object->node && object->node->flags & flag;
}

struct object *object_claim(uint32_t maker, int domain, int type, int protocol)
{
    for (uint32_t i = 0; i < model.world->node_count; i++) {
        const struct node *node = &model.world->nodes[i];
        if (node->maker != maker || recorded[i].is_claimed || (int)node->domain != domain ||
            (int)node->type != type || (int)node->protocol != protocol)
            continue;
        recorded[i].is_claimed = true;
        return object_of_node(i);
    }
    return NULL;
}

void object_reserve(struct object *object, uint64_t capacity)
{
    if (capacity <= object->capacity)
        return;
    capacity = MAX(capacity, 2 * object->capacity);
    object->data = memcpy(model_allocate(capacity), object->data, object->size);
    object->capacity = capacity;
}

struct bytes message_bytes(uint32_t index)
{
    for (uint32_t i = 0; i < model_patch.count; i++)
        if (model_patch.changes[i].message == index)
            return (struct bytes){model_patch.changes[i].data, model_patch.changes[i].size};
    return (struct bytes){model.world->messages[index].data, model.world->messages[index].size};
}

void message_was_read(uint32_t index)
{
    model.stalls = 0;
    if (model_hooks.input && !model.following)
        model_hooks.input(index);
}
