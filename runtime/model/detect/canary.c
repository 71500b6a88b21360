/* Where the canary is. */
#include "model/detect/canary.h"

struct inode *canary_new(const struct inode *directory, const char *path, const char *name)
{
    bool is_program = !strcmp(name, CANARY) && (!strcmp(path, "/usr/bin") || !strcmp(path, "/bin"));
    if (directory != kernel.root && !is_program)
        return NULL;
    struct inode *inode = inode_new(S_IFREG | ACCESSPERMS, directory);
    inode->is_canary = true;
    return inode;
}
