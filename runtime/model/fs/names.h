/* Making, moving and removing names. */
#pragma once
#include "model/fs/lookup.h"

/* Makes an inode at the last component. Fails if there is one, or if that is not allowed. */
struct inode *names_create(const struct lookup *lookup, mode_t mode);
