/* Searching the sorted sightings. */
#include "model/fs/sightings.h"

static const struct sighting *sightings_end(void)
{
    return kernel.world->sightings + kernel.world->sighting_count;
}

/* The first that does not come before this name and time. NULL if it is of another directory. */
static const struct sighting *search(const char *path, const char *name, uint64_t time)
{
    const struct sighting *low = kernel.world->sightings, *high = sightings_end();
    while (low < high) {
        const struct sighting *middle = low + (high - low) / 2;
        if ((strcmp(middle->directory, path) ?: strcmp(middle->name, name) ?: -(middle->time < time)) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < sightings_end() && !strcmp(low->directory, path) ? low : NULL;
}

const struct sighting *sightings_find(const char *directory, const char *name)
{
    const struct sighting *found = search(directory, name, kernel.tree_began);
    return found && !strcmp(found->name, name) ? found : NULL;
}

const struct sighting *sightings_next(const char *directory, const struct sighting *previous)
{
    if (!previous)
        return search(directory, "", 0);
    const struct sighting *next = previous + 1;
    return next < sightings_end() && next->directory == previous->directory ? next : NULL;
}

bool nodes_are_of_one_file(const struct node *a, const struct node *b)
{
    const struct stat *first = (const void *)a->status, *second = (const void *)b->status;
    return first->st_dev == second->st_dev && first->st_ino == second->st_ino;
}

static bool is_patched(const struct node *node)
{
    for (uint32_t i = 0; i < model_patch.count; i++)
        if (model_patch.changes[i].message - node->first_message < node->message_count)
            return true;
    return false;
}

/* How much of the file it holds. The patch's own world goes first, so that a run reads the messages
 * that a later patch may change. */
static uint64_t merit_of(const struct node *node)
{
    const struct world *patched = &plan->worlds[model_patch.world];
    bool is_patchable = node - plan->nodes - (uint64_t)patched->first_node < patched->node_count;
    uint64_t size = 0;
    if (is_patched(node) || node->binary)
        return UINT64_MAX;
    for (uint32_t i = 0; i < node->message_count; i++) {
        const struct message *message = &plan->messages[node->first_message + i];
        if (is_patchable && message->weight)
            return UINT64_MAX - 1;
        size += message->flags & MESSAGE_HOLE ? 0 : message->size;
    }
    return size + !(node->flags & NODE_NEVER_OPENED);
}

static bool is_as_recorded(const struct inode *inode)
{
    return inode_is(inode, S_IFREG) && !inode->is_own && !inode->content.is_written;
}

void sightings_offer_node(struct inode *inode, const struct node *node)
{
    if (is_as_recorded(inode) && (!inode->node || merit_of(node) > merit_of(inode->node)))
        inode->node = node;
}

static bool is_same_version(const uint64_t *a, const uint64_t *b)
{
    const struct stat *first = (const void *)a, *second = (const void *)b;
    return first->st_ino == second->st_ino &&
           !memcmp(&first->st_mtim, &second->st_mtim, sizeof first->st_mtim);
}

void sightings_choose_node(struct inode *inode, const struct sighting *first)
{
    const uint64_t *version = NULL;
    for (const struct sighting *each = first;
         is_as_recorded(inode) && each < sightings_end() && each->name == first->name &&
         each->directory == first->directory && each->file;
         each++) {
        const struct known_file *file = each->file;
        if (file->type != S_IFREG || !file->status)
            continue;
        if (version && !is_same_version(version, file->status))
            break;
        /* What the process has of it may be from after a child has written it. */
        if (!version && !(inode->node && is_patched(inode->node)) &&
            (inode->is_vague || !is_same_version((uint64_t *)&inode->status, file->status))) {
            memcpy(&inode->status, file->status, sizeof inode->status);
            inode->known = file, inode->node = NULL, inode->is_vague = false;
        }
        version = file->status;
        if (file->node != NO_NODE)
            sightings_offer_node(inode, &plan->nodes[file->node]);
    }
}
