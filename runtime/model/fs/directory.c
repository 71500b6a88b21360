/* Listing a directory. */
#include "model/fs/directory.h"

#include <dirent.h>
#include <unistd.h>

#include "model/fs/descriptors.h"
#include "model/fs/notify.h"
#include "model/fs/procfs.h"
#include "model/recall.h"

#define FOR_EACH_ENTRY(entry, bytes)                                                               \
    for (const struct dirent64 *entry = (const void *)(bytes).data;                                \
         is_sound(entry, (bytes).data + (bytes).size); entry = (void *)entry + entry->d_reclen)

struct listing {
    struct item {
        const char *name;
        uint64_t inode, next_position;
        uint8_t type;
    } *items;
    uint32_t count, capacity, next, mark;
};

static bool is_sound(const struct dirent64 *entry, const void *end)
{
    size_t left = end - (const void *)entry, head = offsetof(struct dirent64, d_name);
    if (left <= head || entry->d_reclen <= head || entry->d_reclen > left)
        return false;
    size_t length = 0;
    while (head + length < entry->d_reclen && entry->d_name[length])
        length++;
    return head + length < entry->d_reclen && length <= NAME_LIMIT;
}

static void add(struct listing *listing, const char *name, uint64_t inode, uint8_t type)
{
    if (listing->count == listing->capacity) {
        listing->capacity = 2 * listing->count + 16;
        listing->items = memcpy(kernel_allocate(listing->capacity * sizeof *listing->items),
                                listing->items, listing->count * sizeof *listing->items);
    }
    listing->items[listing->count] = (struct item){name, inode, listing->count + 1, type};
    listing->count++;
}

static void add_inode(struct listing *listing, const char *name, const struct inode *inode)
{
    add(listing, name, inode->status.st_ino, IFTODT(inode->status.st_mode));
}

static void add_once(struct dentry *dentry, void *context)
{
    struct listing *listing = context;
    if (dentry->inode && dentry->mark != listing->mark)
        add_inode(listing, dentry->name, dentry->inode);
    dentry->mark = listing->mark;
}

static bool is_dot(const char *name)
{
    return !strcmp(name, ".") || !strcmp(name, "..");
}

/* False if the directory may have more names. Those of its recorded listing keep their order. */
static bool begin_listing(struct file *file)
{
    struct inode *directory = file->inode;
    struct listing *listing = file->data = NEW(struct listing, .mark = ++kernel.last_cookie);
    bool is_complete = dentries_complete(directory);
    if (procfs_has(directory))
        is_complete = procfs_complete(directory);
    add_inode(listing, ".", directory);
    add_inode(listing, "..", directory->dentry ? directory->dentry->directory : directory);
    for (uint32_t i = 0; directory->node && i < directory->node->message_count; i++) {
        struct bytes recorded = message_bytes(directory->node->first_message + i);
        FOR_EACH_ENTRY(entry, recorded)
            if (!is_dot(entry->d_name))
                add_once(dentry_lookup(directory, entry->d_name, strlen(entry->d_name)), listing);
    }
    dentries_visit(directory, add_once, listing);
    return is_complete;
}

static struct listing *listing_of(struct file *file)
{
    if (!file->data && !begin_listing(file)) {
        kernel.lacking = file->inode->dentry;
        kernel_fail(INCONCLUSIVE);
    }
    return file->data;
}

bool directory_expect(struct file *file, struct bytes entries)
{
    bool is_complete = file->data || begin_listing(file), agrees = true;
    struct listing *listing = file->data;
    uint32_t place = listing->next;
    FOR_EACH_ENTRY(entry, entries) {
        uint32_t i = place;
        while (i < listing->count && strcmp(listing->items[i].name, entry->d_name))
            i++;
        if (i == listing->count) {
            add(listing, entry->d_name, 0, 0);
            agrees &= !is_complete;
        }
        listing->items[i] = listing->items[place];
        listing->items[place++] =
            (struct item){entry->d_name, entry->d_ino, entry->d_off, entry->d_type};
    }
    for (; !entries.size && listing->count > place; listing->count--) {
        const char *name = listing->items[listing->count - 1].name;
        agrees &= is_dot(name) || !dentry_lookup(file->inode, name, strlen(name))->inode;
    }
    return agrees;
}

static void note_child(struct dentry *dentry, void *has_children)
{
    *(bool *)has_children |= dentry->inode != NULL;
}

bool directory_is_empty(struct inode *directory)
{
    bool is_complete = dentries_complete(directory), has_children = false;
    dentries_visit(directory, note_child, &has_children);
    if (!has_children && !is_complete)
        kernel_fail(INCONCLUSIVE);
    return !has_children;
}

/* The older getdents has an entry's type in its last byte, and not before the name. */
static long list(int fd, char *buffer, size_t room, bool has_type_last)
{
    struct file *file = descriptor(fd);
    if (!inode_is(file->inode, S_IFDIR) || !file->inode->status.st_nlink)
        return inode_is(file->inode, S_IFDIR) ? -ENOENT : -ENOTDIR;
    struct listing *listing = listing_of(file);
    struct transfer transfer = transfer_of_buffer(buffer, room);
    size_t done = 0, head = offsetof(struct dirent64, d_name);
    transfer_limit(&transfer);
    for (; listing->next < listing->count; listing->next++) {
        const struct item *item = &listing->items[listing->next];
        size_t size = strlen(item->name) + 1, whole = ROUND_UP(head + size, 8);
        if (done + whole > transfer.size)
            return done ? (long)done : -EINVAL;
        struct dirent64 entry = {item->inode, item->next_position, whole, item->type, ""};
        store(buffer + done, &entry, head - has_type_last);
        store(buffer + done + head - has_type_last, item->name, size);
        store(buffer + done + whole - 1, &item->type, has_type_last);
        file->position = item->next_position;
        done += whole;
    }
    notify(file->inode, file->inode->dentry, IN_ACCESS);
    return done;
}

SYSCALL(getdents64, int fd, char *buffer, unsigned room)
{
    return list(fd, buffer, room, false);
}

SYSCALL(getdents, int fd, char *buffer, unsigned room)
{
    return list(fd, buffer, room, true);
}

static long seek_directory(struct file *file, long offset, int whence)
{
    if (whence == SEEK_CUR && !offset)
        return file->position;
    if (whence != SEEK_SET || offset < 0)
        return whence == SEEK_SET ? -EINVAL : INCONCLUSIVE;
    if (!offset) {
        file->data = NULL;
        return file->position = 0;
    }
    struct listing *listing = listing_of(file);
    for (uint32_t i = 0; i < listing->count; i++) {
        if (listing->items[i].next_position == (uint64_t)offset) {
            listing->next = i + 1;
            return file->position = offset;
        }
    }
    return INCONCLUSIVE;
}

static long read_directory(struct file *file, struct transfer *transfer)
{
    (void)file, (void)transfer;
    return -EISDIR;
}

static long control_directory(struct file *file, uint32_t request, void *argument)
{
    (void)file, (void)argument;
    return (request >> 8 & 0xff) == 'T' ? -ENOTTY : recall();
}

const struct file_operations directory_operations = {.read = read_directory,
                                                     .seek = seek_directory,
                                                     .ioctl = control_directory,
                                                     .has_positions = true};
