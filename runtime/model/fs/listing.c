/* A directory lists as it did when recorded. One that was never listed to its end lists the names
 * that the model knows in it. Either way, a description's offset counts what it has been given. */
#include "model/fs/listing.h"

#include <dirent.h>

#include "model/fs/descriptors.h"
#include "model/fs/names.h"

struct listing {
    const struct call *call;
    uint64_t skipped, given, size;
    bool is_full;
};

static void add_entry(void *context, const char *name, const struct object *object)
{
    struct listing *listing = context;
    struct dirent64 entry = {0};
    size_t length = strlen(name);
    entry.d_reclen = ROUND_UP(offsetof(struct dirent64, d_name) + length + 1, 8);
    if (listing->skipped) {
        listing->skipped--;
        return;
    }
    listing->is_full |= listing->size + entry.d_reclen > (uint32_t)listing->call->args[2];
    if (listing->is_full)
        return;
    entry.d_ino = object_inode(object);
    entry.d_type = IFTODT(object->mode);
    entry.d_off = ++listing->given;
    memcpy(entry.d_name, name, MIN(length, sizeof entry.d_name - 1));
    store(listing->call->args[1] + listing->size, &entry, entry.d_reclen);
    listing->size += entry.d_reclen;
}

static long list_known_names(const struct call *call, struct description *description)
{
    struct listing listing = {call, description->offset, 0, 0, false};
    add_entry(&listing, ".", description->object);
    add_entry(&listing, "..", description->object);
    names_visit_children(names_of_directory(description->object), add_entry, &listing);
    description->offset += listing.given;
    return listing.is_full && !listing.size ? -EINVAL : (long)listing.size;
}

long listing_getdents(const struct call *call)
{
    struct description *description = descriptor(call->args[0]);
    const struct node *node = description->object->node;
    if (description->object->kind != NODE_DIRECTORY)
        return -ENOTDIR;
    uint32_t count = node ? node->message_count : 0;
    if (!count || message_bytes(node->first_message + count - 1).size) {
        description->offset = model.following ? UINT32_MAX : description->offset;
        return model.following ? 0 : list_known_names(call, description);
    }
    struct bytes entries = message_bytes(node->first_message + MIN(description->offset, count - 1));
    if (entries.size > (uint32_t)call->args[2])
        return UNANSWERABLE;
    if (!model.following)
        store(call->args[1], entries.data, entries.size);
    description->offset++;
    return entries.size;
}
