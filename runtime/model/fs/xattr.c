/* Extended attributes: those that the program has set, and else the recorded ones. */
#include <linux/limits.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "model/fs/descriptors.h"
#include "model/fs/lookup.h"
#include "model/fs/notify.h"
#include "model/proc/credentials.h"
#include "model/recall.h"

struct xattr {
    struct xattr *next;
    const char *name;
    struct bytes value; /* its data is NULL once it has been removed */
};

static bool starts_with(const char *name, const char *prefix)
{
    return !strncmp(name, prefix, strlen(prefix));
}

/* Returns the place of the attribute in the inode's list. */
static struct xattr **find(struct inode *inode, const char *name, int access)
{
    long hidden = access == W_OK ? -EPERM : -ENODATA;
    if (!fetch_length(name, XATTR_NAME_MAX + 1, -ERANGE))
        kernel_fail(-ERANGE);
    if (starts_with(name, "user.")) {
        if (!inode_is(inode, S_IFREG) && !inode_is(inode, S_IFDIR))
            kernel_fail(hidden);
        must(inode_permission(inode, access));
        must(name[strlen("user.")] ? 0 : -EINVAL);
    } else if (starts_with(name, "trusted.")) {
        must(capable(CAP_SYS_ADMIN) ? 0 : hidden);
    } else if (!starts_with(name, "security.") && !starts_with(name, "system.")) {
        kernel_fail(-EOPNOTSUPP);
    }
    struct xattr **link = &inode->xattrs;
    while (*link && strcmp((*link)->name, name))
        link = &(*link)->next;
    return link;
}

/* Those of the security modules, and access control lists, are the machine's business. */
static bool is_plain(const char *name)
{
    return starts_with(name, "user.") || starts_with(name, "trusted.");
}

static long recall_or(long otherwise)
{
    long recorded = recall();
    return recorded == INCONCLUSIVE ? otherwise : recorded;
}

static long get(struct inode *inode, const char *name, void *buffer, size_t room)
{
    const struct xattr *own = *find(inode, name, R_OK);
    if (!own)
        return inode->is_own && is_plain(name) ? -ENODATA : recall_or(-ENODATA);
    if (!own->value.data || (room && room < own->value.size))
        return own->value.data ? -ERANGE : -ENODATA;
    store(buffer, own->value.data, room ? own->value.size : 0);
    return own->value.size;
}

static long put(struct inode *inode, struct xattr **link, const char *name, struct bytes value)
{
    *link = *link ?: NEW(struct xattr, .name = kernel_copy(name, strlen(name)));
    (*link)->value = value;
    inode_changed(inode);
    notify(inode, inode->dentry, IN_ATTRIB);
    return 0;
}

static long set(struct inode *inode, const char *name, const void *value, size_t size, int flags)
{
    if (flags & ~(XATTR_CREATE | XATTR_REPLACE) || size > XATTR_SIZE_MAX)
        return size > XATTR_SIZE_MAX ? -E2BIG : -EINVAL;
    struct xattr **link = find(inode, name, W_OK);
    bool exists = *link && (*link)->value.data;
    if (!is_plain(name))
        must(recall());
    else if (flags & (exists ? XATTR_CREATE : XATTR_REPLACE))
        must(exists ? -EEXIST : *link || inode->is_own ? -ENODATA : recall_or(-ENODATA));
    uint8_t *copy = kernel_allocate(size + 1);
    fetch(copy, value, size);
    return put(inode, link, name, (struct bytes){copy, size});
}

static long remove_one(struct inode *inode, const char *name)
{
    struct xattr **link = find(inode, name, W_OK);
    if (*link)
        must((*link)->value.data ? 0 : -ENODATA);
    else
        must(inode->is_own && is_plain(name) ? -ENODATA : recall_or(-ENODATA));
    return put(inode, link, name, (struct bytes){0});
}

static long list(const struct inode *inode, char *buffer, size_t room)
{
    size_t done = 0;
    if (!inode->xattrs && !inode->is_own)
        return recall_or(0);
    for (const struct xattr *own = inode->xattrs; own; own = own->next) {
        size_t size = own->value.data ? strlen(own->name) + 1 : 0;
        if (room && done + size > room)
            return -ERANGE;
        store(buffer + done, own->name, room ? size : 0);
        done += size;
    }
    return done;
}

/* Each call comes in three forms: for a path, for a link itself, and for a descriptor. */
#define XATTR_CALLS(form, subject, inode)                                                          \
    SYSCALL(form##getxattr, subject, const char *name, void *buffer, size_t room)                  \
    {                                                                                              \
        return get(inode, name, buffer, room);                                                     \
    }                                                                                              \
    SYSCALL(form##setxattr, subject, const char *name, const void *value, size_t size, int flags)  \
    {                                                                                              \
        return set(inode, name, value, size, flags);                                               \
    }                                                                                              \
    SYSCALL(form##removexattr, subject, const char *name)                                          \
    {                                                                                              \
        return remove_one(inode, name);                                                            \
    }                                                                                              \
    SYSCALL(form##listxattr, subject, char *buffer, size_t room)                                   \
    {                                                                                              \
        return list(inode, buffer, room);                                                          \
    }

XATTR_CALLS(, const char *path, lookup_at(AT_FDCWD, path, 0))
XATTR_CALLS(l, const char *path, lookup_at(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW))
XATTR_CALLS(f, int fd, descriptor(fd)->inode)
