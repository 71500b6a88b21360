/* Inodes: those that the world knows, made when they are first used, and the program's own. */
#pragma once
#include <sys/stat.h>

#include "model/kernel.h"

/* The st_dev of inodes that are on no disk, or on one that is not known. */
#define PSEUDO_DEVICE 15
#define ANY_EXECUTE (S_IXUSR | S_IXGRP | S_IXOTH)

/* The bytes of a regular file: what the world has, and over that the pages that were written. */
struct content {
    uint8_t **pages;
    uint64_t page_slots;
    uint64_t page_count; /* roughly how many have been written, for st_blocks */
    uint64_t size;       /* once it has been written */
    uint64_t base_size;  /* how much of the world's bytes truncation has left */
    uint32_t seals;
    bool is_written, is_mapped, is_sealable;
    bool is_lost; /* a child may have written to it */
};

struct inode {
    struct stat status;
    const struct known_file *known;
    const struct node *node;
    struct dentry *dentry; /* its latest name; for a directory, the way to its parent */
    struct lock *locks;
    struct xattr *xattrs;
    struct watch *watches;
    uint32_t proc_number; /* a descriptor or a thread */
    uint8_t proc_kind;    /* 0 unless it is a part of /proc that the model makes up */
    bool is_vague;        /* only its type is known */
    bool is_own;          /* the program made it */
    bool is_changed;      /* since the recording last showed its status */
    bool is_canary;       /* see detect/canary.h */
    bool is_linkable;     /* made by O_TMPFILE */
    union {
        struct content content;
        struct dentry *children;
        struct {
            const char *text;
            struct inode *target;
        } link;
        struct pipe *pipe;
        struct socket *socket; /* the one that is bound to it */
        struct terminal *terminal;
    };
};

/* What has become of one of the world's nodes. */
struct node_state {
    struct inode *inode;
    struct stream *stream;
    bool is_claimed; /* by a call that makes a socket, a pipe or the like */
};

static inline bool inode_is(const struct inode *inode, mode_t type)
{
    return (inode->status.st_mode & S_IFMT) == type;
}

static inline bool node_has(const struct node *node, enum node_flag flag)
{
    return node && node->flags & flag;
}

struct node_state *node_state(uint32_t index);
/* The next recorded node that such a call made and that is unclaimed, or NULL. */
const struct node *node_claim(uint32_t maker, int domain, int type, int protocol);

struct inode *inode_of_node(uint32_t index);
struct inode *inode_of_known(const struct known_file *known);
/* A new one, owned by the current thread. directory is NULL if it is on no disk. */
struct inode *inode_new(mode_t mode, const struct inode *directory);
/* The one that eventfd, epoll and the like share. */
struct inode *inode_anonymous(void);

struct timespec inode_now(void);
/* Its status has changed; or its content too. */
void inode_changed(struct inode *inode);
void inode_modified(struct inode *inode);

/* mask has R_OK, W_OK and X_OK. 0 or -EACCES. */
long inode_permission_as(const struct credentials *who, const struct inode *inode, int mask);
long inode_permission(const struct inode *inode, int mask);
/* Whether the current thread has the rights of its owner. */
bool inode_is_ours(const struct inode *inode);
