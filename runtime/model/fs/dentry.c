/* Looking a name up in one directory. */
#include "model/fs/dentry.h"

#include "model/detect/canary.h"
#include "model/fs/sightings.h"

static int compare(const char *known, const char *name, size_t length)
{
    return strncmp(known, name, length) ?: known[length] != 0;
}

/* Points the entry at the versions that the directory has of its name. False if there are none. */
static bool find_versions(struct dentry *dentry, const struct known_file *known, size_t length)
{
    const struct known_entry *low = known->entries, *end = low + known->entry_count;
    for (const struct known_entry *high = end; low < high;) {
        const struct known_entry *middle = low + (high - low) / 2;
        if (compare(middle->name, dentry->name, length) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    dentry->next_version = dentry->next_own = dentry->end = low;
    while (dentry->end < end && !compare(dentry->end->name, dentry->name, length))
        dentry->end++;
    return dentry->end > low;
}

static bool is_listed(const struct inode *directory)
{
    const struct known_file *known = directory->known;
    return directory->is_own || (known && known->flags & KNOWN_LISTED) ||
           (known && known->surveyed && known->surveyed->flags & KNOWN_LISTED);
}

static void attach(struct dentry *dentry, struct inode *inode)
{
    dentry->inode = inode;
    dentry->error = -ENOENT;
    if (inode)
        inode->dentry = dentry;
}

/* Takes on what other processes have done to the name since it last changed. Once the model runs
 * several, that may have been their doing, and is left to them. */
static void catch_up(struct dentry *dentry)
{
    const struct known_entry *latest = NULL;
    uint64_t now = kernel.tree_began ?: kernel.now;
    for (; dentry->next_version < dentry->end && dentry->next_version->since <= now;
         dentry->next_version++)
        if (!dentry->next_version->is_own && dentry->next_version->since >= dentry->time)
            latest = dentry->next_version;
    if (!latest)
        return;
    attach(dentry, latest->file ? inode_of_known(latest->file) : NULL);
    dentry->error = latest->error ?: -ENOENT;
}

/* Writes its path, unless no process can have seen it before the tree began. */
static bool may_have_sightings(const struct inode *directory, char path[PATH_LIMIT])
{
    const struct dentry *dentry = directory->dentry;
    return kernel.tree_began && kernel.world->sighting_count &&
           (dentry ? !dentry->is_made_in_tree : directory == kernel.root) &&
           dentry_try_path(dentry, path);
}

static __attribute__((noinline)) void take_sighting(struct dentry *dentry)
{
    char path[PATH_LIMIT];
    const struct sighting *sighting = !dentry->time && may_have_sightings(dentry->directory, path)
                                          ? sightings_find(path, dentry->name)
                                          : NULL;
    const struct known_file *file = sighting ? sighting->file : NULL;
    dentry->is_sighted = true;
    if (!sighting)
        return;
    if (!file || !dentry->inode || !inode_is(dentry->inode, file->type) ||
        (S_ISLNK(file->type) && !dentry->inode->link.text))
        attach(dentry, file ? inode_of_known(file) : NULL);
    if (file)
        sightings_choose_node(dentry->inode, sighting);
}

static __attribute__((noinline)) void add_canary(struct dentry *dentry)
{
    char path[PATH_LIMIT];
    const struct inode *directory = dentry->directory;
    struct inode *canary = dentry->next_version == dentry->end && kernel.has_begun &&
                                   dentry_try_path(directory->dentry, path)
                               ? canary_new(directory, path, dentry->name)
                               : NULL;
    if (canary)
        dentry_set(dentry, canary);
}

struct dentry *dentry_lookup(struct inode *directory, const char *name, size_t length)
{
    uint32_t hash = 0;
    for (size_t i = 0; i < length; i++)
        hash = (hash + (uint8_t)name[i]) * 0x9e3779b1;
    struct dentry **link = &directory->children;
    while (*link && ((*link)->hash != hash || compare((*link)->name, name, length)))
        link = &(*link)->branches[hash > (*link)->hash];
    struct dentry *dentry = *link;
    if (!dentry) {
        const struct known_file *known = directory->known;
        dentry = *link = kernel_allocate(sizeof *dentry + length + 1);
        dentry->directory = directory;
        dentry->hash = hash;
        dentry->error = is_listed(directory) ? -ENOENT : INCONCLUSIVE;
        memcpy(dentry->name, name, length);
        if (known && !find_versions(dentry, known, length) && known->surveyed)
            find_versions(dentry, known->surveyed, length);
        if (canary_has_name(dentry->name))
            add_canary(dentry);
    }
    catch_up(dentry);
    if (kernel.tree_began && !dentry->is_sighted)
        take_sighting(dentry);
    return dentry;
}

void dentry_set(struct dentry *dentry, struct inode *inode)
{
    attach(dentry, inode);
    dentry->time = kernel.now + 1;
    dentry->is_made_in_tree = kernel.tree_began;
}

struct inode *dentry_create(struct dentry *dentry, mode_t mode)
{
    struct inode *inode = inode_new(mode, dentry->directory);
    dentry_set(dentry, inode);
    /* If the program made it when it was recorded too, others may have used it afterwards. */
    while (dentry->next_own < dentry->end) {
        const struct known_entry *version = dentry->next_own++;
        const struct known_file *known = version->file;
        if (!version->is_own || known->type != (mode & S_IFMT))
            continue;
        inode->known = known;
        inode->node = known->node != NO_NODE ? &plan->nodes[known->node] : NULL;
        if (inode->node && !S_ISDIR(mode))
            node_state(known->node)->inode = inode;
        break;
    }
    return inode;
}

bool dentries_complete(struct inode *directory)
{
    for (const struct known_file *known = directory->known; known; known = known->surveyed)
        for (uint32_t i = 0; i < known->entry_count; i++)
            dentry_lookup(directory, known->entries[i].name, strlen(known->entries[i].name));
    char path[PATH_LIMIT];
    if (may_have_sightings(directory, path))
        for (const struct sighting *each = NULL; (each = sightings_next(path, each));)
            dentry_lookup(directory, each->name, strlen(each->name));
    return is_listed(directory);
}

static void visit_tree(struct dentry *dentry, void (*visit)(struct dentry *, void *), void *context)
{
    for (; dentry; dentry = dentry->branches[1]) {
        visit_tree(dentry->branches[0], visit, context);
        visit(dentry, context);
    }
}

void dentries_visit(struct inode *directory, void (*visit)(struct dentry *, void *), void *context)
{
    visit_tree(directory->children, visit, context);
}

struct inode *directory_parent(const struct inode *directory)
{
    if (!directory->dentry && directory != kernel.root)
        kernel_fail(INCONCLUSIVE);
    return directory->dentry ? directory->dentry->directory : NULL;
}

struct path_request {
    const struct dentry *dentry;
    char *path;
};

static long write_path(const void *argument)
{
    const struct path_request *request = argument;
    return dentry_path(request->dentry, kernel.root, request->path);
}

bool dentry_try_path(const struct dentry *dentry, char path[PATH_LIMIT])
{
    return kernel_attempt(write_path, &(struct path_request){dentry, path}) > 0;
}

size_t dentry_path(const struct dentry *dentry, const struct inode *root, char path[PATH_LIMIT])
{
    size_t start = PATH_LIMIT - 1;
    path[start] = 0;
    if (dentry && dentry->inode == root)
        dentry = NULL;
    while (dentry) {
        size_t length = strlen(dentry->name);
        if (length >= start)
            kernel_fail(-ENAMETOOLONG);
        memcpy(path + (start -= length), dentry->name, length);
        path[--start] = '/';
        const struct inode *directory = dentry->directory;
        dentry = directory != root && directory_parent(directory) ? directory->dentry : NULL;
    }
    if (start == PATH_LIMIT - 1)
        path[--start] = '/';
    memmove(path, path + start, PATH_LIMIT - start);
    return PATH_LIMIT - 1 - start;
}
