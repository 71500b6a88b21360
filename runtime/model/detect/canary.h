/* The canary: a file that is on no machine, and that only a payload names. It is in the machine's
 * root, with any ending, and among the system's programs. */
#pragma once
#include "model/fs/inode.h"

#define CANARY "envfz"

static inline bool canary_has_name(const char *name)
{
    return name[0] == CANARY[0] && !strncmp(name, CANARY, strlen(CANARY));
}

/* A new inode for such a name in the directory with this path, or NULL if no canary is there. */
struct inode *canary_new(const struct inode *directory, const char *path, const char *name);
