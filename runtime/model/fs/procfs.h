/* The part of /proc that tells of the process itself. The rest of /proc is as the world has it. */
#pragma once
#include "model/fs/file.h"

enum proc_kind {
    PROC_NONE,
    PROC_SELF,
    PROC_THREAD_SELF,
    /* Directories. */
    PROC_PROCESS,
    PROC_TASK,
    PROC_TASKS,
    PROC_DESCRIPTORS,
    PROC_DESCRIPTOR_INFOS,
    /* Links that stand for a file, and not for a path. */
    PROC_DESCRIPTOR,
    PROC_CWD,
    PROC_ROOT,
    PROC_EXE,
    /* Regular files. */
    PROC_DESCRIPTOR_INFO,
    PROC_AUXV,
    PROC_CMDLINE,
    PROC_COMM,
    PROC_ENVIRON,
    PROC_LIMITS,
    PROC_MAPS,
    PROC_STAT,
    PROC_STATM,
    PROC_STATUS,
};

/* Whether the model makes up entries of this directory. */
bool procfs_has(const struct inode *directory);
/* Gives such an entry the inode that it has now. */
void procfs_refresh(struct dentry *dentry);
/* The same for all of a directory's entries. False if it has others too. */
bool procfs_complete(struct inode *directory);

bool procfs_is_magic_link(const struct inode *link);
/* Finds what such a link stands for. False if its text has to be followed. */
bool procfs_jump(const struct inode *link, struct inode **inode, struct dentry **dentry);
const char *procfs_link_text(const struct inode *link, char text[PATH_LIMIT]);
/* As /proc shows a file: its path, marked if it has been removed, or else its kind. */
const char *procfs_name_of(const struct inode *inode, const struct dentry *dentry,
                           char text[PATH_LIMIT]);
