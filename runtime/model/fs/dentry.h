/* Directory entries. Each is made when its name is first looked up, from what the world knows of
 * that name, and from then on holds the program's own changes. */
#pragma once
#include "model/fs/inode.h"

#define NAME_LIMIT 255

struct dentry {
    struct dentry *branches[2]; /* a directory's entries are a search tree, ordered by hash */
    struct inode *directory;
    struct inode *inode;
    const struct known_entry *next_version, *next_own, *end;
    uint64_t time; /* of the latest change, by the program or from outside */
    int32_t error; /* of looking it up while it has no inode; INCONCLUSIVE if nothing is known */
    uint32_t hash;
    uint32_t mark;   /* for whoever lists the directory */
    bool is_sighted; /* the sightings of other processes have been consulted */
    bool is_made_in_tree;
    char name[];
};

struct dentry *dentry_lookup(struct inode *directory, const char *name, size_t length);
/* inode is NULL to remove the name. */
void dentry_set(struct dentry *dentry, struct inode *inode);
/* Makes a new inode under this name. */
struct inode *dentry_create(struct dentry *dentry, mode_t mode);

/* Looks up all of a directory's known names. False if it may have others. */
bool dentries_complete(struct inode *directory);
/* Visits the entries that have been looked up, those without an inode too. */
void dentries_visit(struct inode *directory, void (*visit)(struct dentry *, void *), void *context);

/* NULL for the machine's root. Fails if the world does not show it. */
struct inode *directory_parent(const struct inode *directory);
/* Writes the path from the given root, and returns its length. It starts at the machine's root if
 * the entry is not below that. dentry is NULL for the machine's root. */
size_t dentry_path(const struct dentry *dentry, const struct inode *root, char path[PATH_LIMIT]);
/* From the machine's root, outside any call. False if there is no such path. */
bool dentry_try_path(const struct dentry *dentry, char path[PATH_LIMIT]);
