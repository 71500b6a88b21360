/* Walking a path. */
#include "model/fs/lookup.h"

#include <linux/openat2.h>
#include <unistd.h>

#include "model/fs/descriptors.h"
#include "model/fs/procfs.h"
#include "model/syscall.h"

#define LINK_LIMIT 40
#define CONFINED (RESOLVE_BENEATH | RESOLVE_IN_ROOT)

static void walk(struct lookup *lookup, const char *path);

static void move_to(struct lookup *lookup, struct inode *inode, enum last_component last)
{
    lookup->inode = inode;
    lookup->dentry = inode->dentry;
    lookup->last = last;
}

const char *link_text(struct inode *link, char buffer[PATH_LIMIT])
{
    if (link->proc_kind)
        return procfs_link_text(link, buffer);
    if (!link->link.text) {
        kernel.lacking = link->dentry;
        kernel_fail(INCONCLUSIVE);
    }
    return link->link.text;
}

static void follow_link(struct lookup *lookup)
{
    struct inode *link = lookup->inode;
    char buffer[PATH_LIMIT];
    bool is_magic = procfs_is_magic_link(link);
    if (++lookup->links_followed > LINK_LIMIT || lookup->resolve & RESOLVE_NO_SYMLINKS ||
        (is_magic && lookup->resolve & RESOLVE_NO_MAGICLINKS))
        kernel_fail(-ELOOP);
    if (is_magic && lookup->resolve & CONFINED)
        kernel_fail(-EXDEV);
    if (is_magic && procfs_jump(link, &lookup->inode, &lookup->dentry)) {
        lookup->last = LAST_JUMP;
    } else if (!link->is_own && link->known && link->known->target) {
        link->link.target = link->link.target ?: inode_of_known(link->known->target);
        link->link.target->dentry = link->link.target->dentry ?: lookup->dentry;
        move_to(lookup, link->link.target, LAST_JUMP);
    } else {
        const char *text = link_text(link, buffer);
        lookup->inode = lookup->dentry ? lookup->dentry->directory : lookup->root;
        walk(lookup, text);
    }
}

bool lookup_follow_one(struct lookup *lookup)
{
    if (!lookup->inode || !inode_is(lookup->inode, S_IFLNK) || lookup->last == LAST_JUMP)
        return false;
    bool wanted_directory = lookup->wants_directory;
    follow_link(lookup);
    lookup->wants_directory |= wanted_directory;
    return true;
}

void lookup_follow(struct lookup *lookup)
{
    while (lookup_follow_one(lookup))
        continue;
}

static struct inode *existing(const struct lookup *lookup)
{
    if (lookup->inode)
        return lookup->inode;
    kernel.lacking = lookup->error == INCONCLUSIVE ? lookup->dentry : NULL;
    kernel_fail(lookup->error);
}

static void step(struct lookup *lookup, const char *name, size_t length)
{
    struct inode *directory = lookup->inode;
    if (length == 1 && name[0] == '.') {
        move_to(lookup, directory, LAST_DOT);
    } else if (length == 2 && name[0] == '.' && name[1] == '.') {
        if (directory == lookup->root && lookup->resolve & RESOLVE_BENEATH)
            kernel_fail(-EXDEV);
        struct inode *parent = directory == lookup->root ? NULL : directory_parent(directory);
        move_to(lookup, parent ?: directory, LAST_DOT_DOT);
    } else {
        struct dentry *dentry =
            length <= NAME_LIMIT ? dentry_lookup(directory, name, length) : NULL;
        if (dentry && procfs_has(directory))
            procfs_refresh(dentry);
        lookup->dentry = dentry;
        lookup->inode = dentry ? dentry->inode : NULL;
        if (lookup->inode && lookup->inode->is_canary && directory == kernel.root)
            kernel.has_met_canary = true;
        lookup->error = dentry                       ? dentry->error
                        : directory->status.st_nlink ? -ENAMETOOLONG
                                                     : -ENOENT;
        lookup->last = LAST_NAME;
    }
    if (lookup->resolve & RESOLVE_NO_XDEV && lookup->inode && inode_is(lookup->inode, S_IFDIR) &&
        lookup->inode->status.st_dev != directory->status.st_dev)
        kernel_fail(lookup->inode->is_vague || directory->is_vague ? INCONCLUSIVE : -EXDEV);
}

/* Starts at the lookup's inode. */
static void walk(struct lookup *lookup, const char *path)
{
    if (*path == '/' && lookup->resolve & RESOLVE_BENEATH)
        kernel_fail(-EXDEV);
    if (*path == '/')
        move_to(lookup, lookup->root, LAST_ROOT);
    for (bool is_first = true;; is_first = false) {
        const char *name = path;
        while (*name == '/')
            name++;
        lookup->wants_directory = name > path;
        if (!*name)
            return;
        if (!is_first)
            lookup_follow(lookup);
        if (!inode_is(existing(lookup), S_IFDIR))
            kernel_fail(-ENOTDIR);
        must(inode_permission(lookup->inode, X_OK));
        for (path = name; *path && *path != '/';)
            path++;
        step(lookup, name, path - name);
    }
}

struct lookup lookup_from(struct inode *directory, struct inode *root, const char *path)
{
    struct lookup lookup = {.inode = directory, .root = root};
    walk(&lookup, path);
    return lookup;
}

struct lookup lookup_entry(int directory, const char *path, uint32_t resolve)
{
    if (!fetch_length(path, PATH_LIMIT, -ENAMETOOLONG))
        kernel_fail(-ENOENT);
    bool is_relative = directory != AT_FDCWD && (*path != '/' || resolve & RESOLVE_IN_ROOT);
    struct inode *start =
        is_relative ? descriptor_raw(directory)->inode : current_process->directory;
    struct lookup lookup = {.inode = start,
                            .root = resolve & CONFINED ? start : current_process->root,
                            .resolve = resolve};
    walk(&lookup, path);
    return lookup;
}

struct inode *lookup_found(const struct lookup *lookup)
{
    if (!inode_is(existing(lookup), S_IFDIR) && lookup->wants_directory)
        kernel_fail(-ENOTDIR);
    return lookup->inode;
}

struct lookup lookup_path(int directory, const char *path, int flags)
{
    if (flags & AT_EMPTY_PATH && (!path || !FETCH(path))) {
        const struct file *file = directory == AT_FDCWD ? NULL : descriptor_raw(directory);
        struct inode *inode = file ? file->inode : current_process->directory;
        return (struct lookup){
            .inode = inode, .dentry = file ? file_dentry(file) : inode->dentry, .last = LAST_JUMP};
    }
    struct lookup lookup = lookup_entry(directory, path, 0);
    if (!(flags & AT_SYMLINK_NOFOLLOW) || lookup.wants_directory)
        lookup_follow(&lookup);
    lookup_found(&lookup);
    return lookup;
}

struct inode *lookup_at(int directory, const char *path, int flags)
{
    return lookup_path(directory, path, flags).inode;
}
