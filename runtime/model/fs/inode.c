/* Making inodes, their timestamps, and who may use them. */
#include "model/fs/inode.h"

#include <unistd.h>

#include "model/proc/credentials.h"
#include "model/sched/clock.h"

/* Made-up inode numbers start here, above those that most file systems use. */
#define FIRST_INODE (1UL << 30)

struct node_state *node_state(uint32_t index)
{
    if (index >= plan->node_count)
        kernel_fail(INCONCLUSIVE);
    return &kernel.nodes[index];
}

const struct node *node_claim(uint32_t maker, int domain, int type, int protocol)
{
    FOR_EACH_NODE(i) {
        const struct node *node = &plan->nodes[i];
        if (node->maker != maker || kernel.nodes[i].is_claimed || (int)node->domain != domain ||
            (int)node->type != type || (int)node->protocol != protocol)
            continue;
        kernel.nodes[i].is_claimed = true;
        return node;
    }
    return NULL;
}

struct timespec inode_now(void)
{
    return clock_to_timespec(clock_read(CLOCK_REALTIME));
}

struct inode *inode_new(mode_t mode, const struct inode *directory)
{
    struct inode *inode = kernel_allocate(sizeof *inode);
    struct stat *status = &inode->status;
    bool inherits_group = directory && directory->status.st_mode & S_ISGID;
    status->st_dev = directory ? directory->status.st_dev : PSEUDO_DEVICE;
    status->st_ino = FIRST_INODE + kernel.last_inode++;
    status->st_nlink = 1;
    status->st_mode = mode | (inherits_group && S_ISDIR(mode) ? S_ISGID : 0);
    status->st_uid = current_credentials->user.file_system;
    status->st_gid =
        inherits_group ? directory->status.st_gid : current_credentials->group.file_system;
    status->st_blksize = PAGE;
    status->st_size = S_ISDIR(mode) ? PAGE : 0;
    status->st_atim = status->st_mtim = status->st_ctim = inode_now();
    inode->is_own = inode->is_changed = true;
    return inode;
}

struct inode *inode_anonymous(void)
{
    return kernel.anonymous = kernel.anonymous ?: inode_new(0600, NULL);
}

static struct inode *with_status(const uint64_t *status)
{
    struct inode *inode = kernel_allocate(sizeof *inode);
    memcpy(&inode->status, status, sizeof inode->status);
    return inode;
}

struct inode *inode_of_node(uint32_t index)
{
    struct node_state *state = node_state(index);
    if (!state->inode) {
        state->inode = with_status(plan->nodes[index].status);
        state->inode->node = &plan->nodes[index];
    }
    return state->inode;
}

static struct inode *with_type_alone(const struct known_file *known)
{
    struct inode *inode = inode_new(known->type | (S_ISLNK(known->type) ? 0777 : 0755), NULL);
    inode->status.st_ino = known->inode ?: inode->status.st_ino;
    inode->status.st_size = known->size ?: (uint64_t)inode->status.st_size;
    inode->is_own = inode->is_changed = false;
    inode->is_vague = true;
    return inode;
}

struct inode *inode_of_known(const struct known_file *known)
{
    /* A directory's node only gives the order of its listing. */
    struct node_state *state =
        known->node != NO_NODE && !S_ISDIR(known->type) ? node_state(known->node) : NULL;
    struct inode *inode = state ? state->inode : NULL;
    inode = inode ?: known->status ? with_status(known->status) : with_type_alone(known);
    if (inode->known || inode->is_own)
        return inode;
    inode->known = known;
    inode->node = known->node != NO_NODE ? &plan->nodes[known->node] : NULL;
    if (S_ISLNK(known->type))
        inode->link.text = (const char *)known->content;
    if (state)
        state->inode = inode;
    return inode;
}

void inode_changed(struct inode *inode)
{
    inode->status.st_ctim = inode_now();
    inode->is_changed = true;
}

void inode_modified(struct inode *inode)
{
    inode_changed(inode);
    inode->status.st_mtim = inode->status.st_ctim;
}

long inode_permission_as(const struct credentials *who, const struct inode *inode, int mask)
{
    const struct stat *status = &inode->status;
    int shift = status->st_uid == who->user.file_system       ? 6
                : credentials_have_group(who, status->st_gid) ? 3
                                                              : 0;
    if (!(mask & ~(status->st_mode >> shift)) || inode->is_vague)
        return 0;
    bool is_directory = S_ISDIR(status->st_mode);
    bool only_reads = is_directory ? !(mask & W_OK) : mask == R_OK;
    bool can_be_overridden = is_directory || !(mask & X_OK) || status->st_mode & ANY_EXECUTE;
    return (only_reads && who->effective >> CAP_DAC_READ_SEARCH & 1) ||
                   (can_be_overridden && who->effective >> CAP_DAC_OVERRIDE & 1)
               ? 0
               : -EACCES;
}

long inode_permission(const struct inode *inode, int mask)
{
    return inode_permission_as(current_credentials, inode, mask);
}

bool inode_is_ours(const struct inode *inode)
{
    return inode->status.st_uid == current_credentials->user.file_system || capable(CAP_FOWNER) ||
           inode->is_vague;
}
