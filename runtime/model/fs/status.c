/* The calls that ask about a file: stat, access, readlink, listing and attributes. */

#include <unistd.h>

#include "model/fs/files.h"
#include "model/fs/listing.h"
#include "model/fs/names.h"
#include "model/recall.h"

#define BLOCK_SIZE 512
#define major(device) ((device) >> 8 & 0xfff)
#define minor(device) (((device) & 0xff) | ((device) >> 12 & 0xffffff00))

static struct stat status_of(const struct object *object)
{
    struct stat status;
    const uint64_t *pattern = object->node ? object->node->status : model.world->new_status;
    memcpy(&status, pattern, sizeof status);
    if (!object->node) {
        status.st_ino = object_inode(object);
        status.st_size = object->kind == NODE_LINK ? strlen(object->target) : 0;
    }
    status.st_mode = object->mode;
    status.st_nlink = MAX((long)status.st_nlink + object->link_change, 0);
    if (object->kind == NODE_FILE && !object_has_flag(object, NODE_SIZE_UNTRUE) &&
        (uint64_t)status.st_size != file_size(object)) {
        status.st_size = file_size(object);
        status.st_blocks = ROUND_UP(status.st_size, PAGE) / BLOCK_SIZE;
    }
    return status;
}

static struct object *subject(const struct call *call, int flags)
{
    const struct argument *arguments = call_row(call->number)->arguments;
    struct path path;
    if (arguments[0].type == ARGUMENT_FD)
        return descriptor(call->args[0])->object;
    int index = arguments[0].type == ARGUMENT_DIRFD;
    if (index && !call->args[1] && flags & AT_EMPTY_PATH)
        return descriptor(call->args[0])->object;
    struct object *object = names_look_up(call, index, !(flags & AT_SYMLINK_NOFOLLOW), &path);
    if (!object || (path.was_empty && !(flags & AT_EMPTY_PATH)))
        model_fail(object ? -ENOENT : path.error);
    return object;
}

static long answer_stat(const struct call *call)
{
    bool at = call->number == SYS_newfstatat;
    int flags = at ? call->args[3] : call->number == SYS_lstat ? AT_SYMLINK_NOFOLLOW : 0;
    struct stat status = status_of(subject(call, flags));
    STORE(call->args[1 + at], status);
    return 0;
}

static struct statx_timestamp timestamp(struct timespec time)
{
    return (struct statx_timestamp){.tv_sec = time.tv_sec, .tv_nsec = time.tv_nsec};
}

static long answer_statx(const struct call *call)
{
    struct stat status = status_of(subject(call, call->args[2]));
    struct statx extended = {
        .stx_mask = STATX_BASIC_STATS,
        .stx_blksize = status.st_blksize,
        .stx_nlink = status.st_nlink,
        .stx_uid = status.st_uid,
        .stx_gid = status.st_gid,
        .stx_mode = status.st_mode,
        .stx_ino = status.st_ino,
        .stx_size = status.st_size,
        .stx_blocks = status.st_blocks,
        .stx_atime = timestamp(status.st_atim),
        .stx_ctime = timestamp(status.st_ctim),
        .stx_mtime = timestamp(status.st_mtim),
        .stx_rdev_major = major(status.st_rdev),
        .stx_rdev_minor = minor(status.st_rdev),
        .stx_dev_major = major(status.st_dev),
        .stx_dev_minor = minor(status.st_dev),
    };
    STORE(call->args[4], extended);
    return 0;
}

static long answer_access(const struct call *call)
{
    long result = recall(call);
    if (result != UNANSWERABLE)
        return result;
    struct object *object = subject(call, call->number == SYS_faccessat2 ? call->args[3] : 0);
    bool executes = call->args[call->number == SYS_access ? 1 : 2] & X_OK;
    return executes && !(object->mode & 0111) ? -EACCES : 0;
}

static long answer_readlink(const struct call *call)
{
    const uint64_t *args = call->args + (call->number == SYS_readlinkat);
    long result = recall(call);
    if (result != UNANSWERABLE)
        return result;
    struct object *object = subject(call, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH);
    if (object->kind != NODE_LINK || (int)args[2] <= 0)
        return -EINVAL;
    if (!object->target)
        return UNANSWERABLE;
    size_t size = MIN(strlen(object->target), (uint32_t)args[2]);
    store(args[1], object->target, size);
    return size;
}

static long answer_attribute(const struct call *call)
{
    long result = recall(call);
    if (result != UNANSWERABLE)
        return result;
    bool of_link = call->number == SYS_lgetxattr || call->number == SYS_llistxattr;
    subject(call, of_link ? AT_SYMLINK_NOFOLLOW : 0);
    return call->number >= SYS_listxattr ? 0 : -ENODATA;
}

static long answer_statfs(const struct call *call)
{
    long result = recall(call);
    if (result != UNANSWERABLE)
        return result;
    subject(call, 0);
    return recall_from_any(call);
}

const struct answerer status_calls[] = {
    {SYS_stat, answer_stat, NULL},
    {SYS_lstat, answer_stat, NULL},
    {SYS_fstat, answer_stat, NULL},
    {SYS_newfstatat, answer_stat, NULL},
    {SYS_statx, answer_statx, NULL},
    {SYS_access, answer_access, NULL},
    {SYS_faccessat, answer_access, NULL},
    {SYS_faccessat2, answer_access, NULL},
    {SYS_readlink, answer_readlink, NULL},
    {SYS_readlinkat, answer_readlink, NULL},
    {SYS_getdents64, listing_getdents, listing_getdents},
    {SYS_getxattr, answer_attribute, NULL},
    {SYS_lgetxattr, answer_attribute, NULL},
    {SYS_fgetxattr, answer_attribute, NULL},
    {SYS_listxattr, answer_attribute, NULL},
    {SYS_llistxattr, answer_attribute, NULL},
    {SYS_flistxattr, answer_attribute, NULL},
    {SYS_statfs, answer_statfs, NULL},
    {SYS_fstatfs, answer_statfs, NULL},
    {0},
};
