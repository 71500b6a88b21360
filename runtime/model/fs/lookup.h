/* Path resolution, one component at a time, as path_resolution(7) describes it. */
#pragma once
#include "model/fs/dentry.h"

enum last_component {
    LAST_NAME,
    LAST_DOT,
    LAST_DOT_DOT,
    LAST_ROOT,
    LAST_JUMP, /* a descriptor, or a link in /proc that stands for one */
};

struct lookup {
    struct inode *inode;   /* NULL if the last component is missing */
    struct dentry *dentry; /* NULL if it has no name, or one that is too long */
    long error;            /* why it is missing */
    enum last_component last;
    bool wants_directory; /* it ended in a slash */
    struct inode *root;
    uint32_t links_followed;
    uint32_t resolve; /* openat2's RESOLVE_ flags */
};

/* Does not follow a link at the end. Fails unless the last component's directory can be searched.
 */
struct lookup lookup_entry(int directory, const char *path, uint32_t resolve);
/* Follows links at the end. */
void lookup_follow(struct lookup *lookup);
/* False if there is no link at the end. */
bool lookup_follow_one(struct lookup *lookup);
/* Fails unless the lookup has found something, and a directory if it wants one. */
struct inode *lookup_found(const struct lookup *lookup);
/* All of the above, with AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH. */
struct lookup lookup_path(int directory, const char *path, int flags);
struct inode *lookup_at(int directory, const char *path, int flags);
/* For a path that lies in the kernel's memory. Links at the end are not followed. */
struct lookup lookup_from(struct inode *directory, struct inode *root, const char *path);

/* A link's text. Fails if it is not known. */
const char *link_text(struct inode *link, char buffer[PATH_LIMIT]);
