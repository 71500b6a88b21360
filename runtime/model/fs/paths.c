/* The calls that open, make, move and remove names. */
#include <linux/openat2.h>
#include <stdio.h>

#include "base/guest.h"
#include "model/fs/files.h"
#include "model/fs/names.h"
#include "model/proc/process.h"
#include "model/fs/profiles.h"
#include "model/recall.h"

#define KERNEL_LARGEFILE 0100000

/* The index of the call's nth path argument. */
static int path_index(const struct call *call, int nth)
{
    const struct argument *arguments = call_row(call->number)->arguments;
    int index = 0;
    while (index < 5 && (arguments[index].type != ARGUMENT_PATH || nth--))
        index++;
    return index;
}

static struct object *make(const struct path *path, enum node_kind kind, uint32_t mode)
{
    bool is_recorded = model.following && model.following_node != NO_NODE;
    struct object *object = is_recorded ? object_of_node(model.following_node)
                                        : object_new(kind, mode & ~process_umask());
    if (path)
        names_set(path, object);
    return object;
}

static struct open_how how_to_open(const struct call *call, int index)
{
    struct open_how how = {(uint32_t)call->args[index + 1], call->args[index + 2], 0};
    if (call->number == SYS_creat)
        how = (struct open_how){O_CREAT | O_WRONLY | O_TRUNC, call->args[1], 0};
    if (call->number == SYS_openat2)
        FETCH(how, call->args[2]);
    return how;
}

static long check_open(const struct object *object, int flags)
{
    if ((flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL))
        return -EEXIST;
    if (flags & O_DIRECTORY && object->kind != NODE_DIRECTORY)
        return -ENOTDIR;
    if (flags & O_PATH)
        return 0;
    if (object->kind == NODE_DIRECTORY && (flags & O_TMPFILE) != O_TMPFILE)
        return flags & (O_ACCMODE | O_CREAT) ? -EISDIR : 0;
    return object->kind == NODE_LINK ? -ELOOP : S_ISSOCK(object->mode) ? -ENXIO : 0;
}

static long answer_open(const struct call *call)
{
    int index = path_index(call, 0);
    struct open_how how = how_to_open(call, index);
    int flags = how.flags;
    struct path path;
    struct object *profile = profiles_open(call, index, flags);
    if (profile)
        return descriptor_open(profile, flags | KERNEL_LARGEFILE);
    /* Only failed opens have recorded answers: no permission, no such device and the like. */
    long result = model.following ? UNANSWERABLE : recall(call);
    if (result != UNANSWERABLE)
        return result;
    bool follows_link = !(flags & O_NOFOLLOW) && (flags & (O_CREAT | O_EXCL)) != (O_CREAT | O_EXCL);
    struct object *object = names_look_up(call, index, follows_link, &path);
    if (path.was_empty)
        return -ENOENT;
    if (flags & O_CREAT && path.wants_directory)
        return names_look_up_entry(call, index, &path), -EISDIR;
    if (model.following) {
        struct object *recorded = object_of_node(model.following_node);
        /* Another process may have made or replaced it since the world first saw it. */
        if (object != recorded && (flags & O_TMPFILE) != O_TMPFILE)
            names_set(&path, recorded);
        object = recorded;
    } else if (!object) {
        result = flags & O_CREAT ? names_check_parent(&path) : path.error;
        if (result)
            return result;
        object = make(&path, NODE_FILE, S_IFREG | (how.mode & 07777));
    } else if ((result = check_open(object, flags))) {
        return result;
    } else if ((flags & O_TMPFILE) == O_TMPFILE) {
        object = make(NULL, NODE_FILE, S_IFREG | (how.mode & 07777));
        object->link_change = -1;
    }
    if (flags & O_TRUNC && object->kind == NODE_FILE)
        file_truncate(object, 0);
    return model.following ? 0 : descriptor_open(object, flags | KERNEL_LARGEFILE);
}

static long answer_memfd_create(const struct call *call)
{
    struct object *object = object_new(NODE_FILE, S_IFREG | 0777);
    object->link_change = -1;
    return descriptor_open(object, O_RDWR | KERNEL_LARGEFILE |
                                       (call->args[1] & MFD_CLOEXEC ? O_CLOEXEC : 0));
}

/* 0 if nothing exists at the call's path, so that it can be created. */
static long look_up_new(const struct call *call, int index, struct path *path)
{
    bool exists = names_look_up_entry(call, index, path);
    bool makes_directory = call->number == SYS_mkdir || call->number == SYS_mkdirat;
    if (model.following)
        return 0;
    return exists ? -EEXIST : path->wants_directory && !makes_directory ? -ENOENT : 0;
}

static long answer_mkdir(const struct call *call)
{
    int index = path_index(call, 0);
    struct path path;
    long result = look_up_new(call, index, &path);
    if (!result)
        make(&path, NODE_DIRECTORY, S_IFDIR | (call->args[index + 1] & 07777))->target =
            names_copy(&path);
    return result;
}

static long answer_symlink(const struct call *call)
{
    struct path path;
    long length = guest_strnlen((char *)call->args[0], PATH_LIMIT - 1);
    long result =
        length <= 0 ? (length ? -EFAULT : -ENOENT) : look_up_new(call, path_index(call, 0), &path);
    if (result)
        return result;
    struct object *link = object_new(NODE_LINK, S_IFLNK | 0777);
    link->target = memcpy(model_allocate(length + 1), (char *)call->args[0], length);
    names_set(&path, link);
    return 0;
}

static long answer_link(const struct call *call)
{
    struct path from, to;
    struct object *object = names_look_up(call, path_index(call, 0), false, &from);
    long result = !object ? from.error : look_up_new(call, path_index(call, 1), &to);
    if (result || object->kind == NODE_DIRECTORY)
        return result ?: -EPERM;
    object->link_change++;
    names_set(&to, object);
    return 0;
}

static void note_child(void *has_children, const char *name, const struct object *object)
{
    (void)name, (void)object;
    *(bool *)has_children = true;
}

static long check_removal(const struct object *object, const struct path *path, bool as_directory)
{
    if (object->kind != NODE_DIRECTORY)
        return as_directory || path->wants_directory ? -ENOTDIR : 0;
    if (!as_directory)
        return -EISDIR;
    bool has_children = false;
    names_visit_children(path->text, note_child, &has_children);
    return has_children ? -ENOTEMPTY : 0;
}

static long answer_remove(const struct call *call)
{
    bool as_directory =
        call->number == SYS_rmdir || (call->number == SYS_unlinkat && call->args[2] & AT_REMOVEDIR);
    struct path path;
    struct object *object = names_look_up_entry(call, path_index(call, 0), &path);
    long result = model.following ? 0
                  : object        ? check_removal(object, &path, as_directory)
                                  : -ENOENT;
    if (result)
        return result;
    if (object)
        object->link_change--;
    names_set(&path, NULL);
    return 0;
}

static long answer_rename(const struct call *call)
{
    int flags = call->number == SYS_renameat2 ? call->args[4] : 0;
    struct path from, to;
    struct object *moved = names_look_up_entry(call, path_index(call, 0), &from);
    struct object *replaced = names_look_up_entry(call, path_index(call, 1), &to);
    if (!moved)
        return -ENOENT;
    if (moved->kind != NODE_DIRECTORY && (from.wants_directory || to.wants_directory))
        return -ENOTDIR;
    if (moved == replaced)
        return 0;
    if (!model.following) {
        if (flags & (replaced ? RENAME_NOREPLACE : RENAME_EXCHANGE))
            return replaced ? -EEXIST : -ENOENT;
        /* Renaming a directory is not modelled: all paths below it would have to move too. */
        if (moved->kind == NODE_DIRECTORY)
            return UNANSWERABLE;
        if (replaced && replaced->kind == NODE_DIRECTORY)
            return strncmp(from.text, to.text, to.size) || from.text[to.size] != '/' ? -EISDIR
                                                                                     : -ENOTEMPTY;
    }
    if (replaced && !(flags & RENAME_EXCHANGE))
        replaced->link_change--;
    names_set(&from, flags & RENAME_EXCHANGE ? replaced : NULL);
    names_set(&to, moved);
    return 0;
}

static long answer_truncate(const struct call *call)
{
    struct path path;
    struct object *object = call->number == SYS_truncate ? names_look_up(call, 0, true, &path)
                                                         : descriptor(call->args[0])->object;
    if (!object)
        return path.error;
    bool read_only =
        call->number == SYS_ftruncate && !(descriptor(call->args[0])->flags & O_ACCMODE);
    if (object->kind != NODE_FILE || (long)call->args[1] < 0 || read_only)
        return -EINVAL;
    file_truncate(object, call->args[1]);
    return 0;
}

static long answer_fallocate(const struct call *call)
{
    struct object *object = descriptor(call->args[0])->object;
    long offset = call->args[2], size = call->args[3];
    if (offset < 0 || size <= 0 || object->kind != NODE_FILE)
        return object->kind == NODE_FILE ? -EINVAL : -ENODEV;
    if ((int)call->args[1] & ~FALLOC_FL_KEEP_SIZE)
        return -EOPNOTSUPP;
    if (!(int)call->args[1])
        file_truncate(object, MAX(file_size(object), (uint64_t)offset + size));
    return 0;
}

static long answer_chdir(const struct call *call)
{
    struct path path;
    struct object *object = call->number == SYS_chdir ? names_look_up(call, 0, true, &path)
                                                      : descriptor(call->args[0])->object;
    if (!object || object->kind != NODE_DIRECTORY)
        return object ? -ENOTDIR : path.error;
    names_set_directory(names_of_directory(object));
    return 0;
}

static long answer_getcwd(const struct call *call)
{
    size_t size = strlen(names_directory()) + 1;
    if (call->args[1] < size)
        return -ERANGE;
    store(call->args[0], names_directory(), size);
    return size;
}

const struct answerer path_calls[] = {
    {SYS_open, answer_open, answer_open},
    {SYS_openat, answer_open, answer_open},
    {SYS_openat2, answer_open, answer_open},
    {SYS_creat, answer_open, answer_open},
    {SYS_memfd_create, answer_memfd_create, NULL},
    {SYS_mkdir, answer_mkdir, answer_mkdir},
    {SYS_mkdirat, answer_mkdir, answer_mkdir},
    {SYS_symlink, answer_symlink, answer_symlink},
    {SYS_symlinkat, answer_symlink, answer_symlink},
    {SYS_link, answer_link, answer_link},
    {SYS_linkat, answer_link, answer_link},
    {SYS_unlink, answer_remove, answer_remove},
    {SYS_unlinkat, answer_remove, answer_remove},
    {SYS_rmdir, answer_remove, answer_remove},
    {SYS_rename, answer_rename, answer_rename},
    {SYS_renameat, answer_rename, answer_rename},
    {SYS_renameat2, answer_rename, answer_rename},
    {SYS_truncate, answer_truncate, answer_truncate},
    {SYS_ftruncate, answer_truncate, answer_truncate},
    {SYS_fallocate, answer_fallocate, answer_fallocate},
    {SYS_chdir, answer_chdir, answer_chdir},
    {SYS_fchdir, answer_chdir, answer_chdir},
    {SYS_getcwd, answer_getcwd, NULL},
    {0},
};
