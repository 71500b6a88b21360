/* Resolving paths, and looking them up first in the program's own changes, then in the world. */
#include "model/fs/names.h"

#include "base/guest.h"
#include "model/fs/descriptors.h"

#define NAME_LIMIT 255
#define LINK_LIMIT 40
#define BUCKETS 64

struct change_of_name {
    struct change_of_name *next;
    const char *path;
    struct object *object;
    uint64_t time;
};

static const char *directory PROGRAM_STATE;
static struct change_of_name *changes[BUCKETS] PROGRAM_STATE;

void names_start(void)
{
    directory = model.world->directory;
}

const char *names_directory(void)
{
    return directory;
}

const char *names_of_directory(const struct object *directory)
{
    if (!directory->target)
        model_fail(UNANSWERABLE);
    return directory->target;
}

void names_set_directory(const char *path)
{
    directory = path;
}

static void drop_last(struct path *path)
{
    while (path->size && path->text[--path->size] != '/')
        continue;
}

/* The root has size 0 here. */
static void append(struct path *path, const char *relative)
{
    if (*relative == '/')
        path->size = 0;
    while (*relative) {
        size_t size = 0;
        while (relative[size] && relative[size] != '/')
            size++;
        if (size > NAME_LIMIT || path->size + size + 2 > sizeof path->text)
            model_fail(-ENAMETOOLONG);
        if (size == 2 && !strncmp(relative, "..", 2)) {
            drop_last(path);
        } else if (size > 1 || (size && *relative != '.')) {
            path->text[path->size++] = '/';
            memcpy(path->text + path->size, relative, size);
            path->size += size;
        }
        relative += size + (relative[size] == '/');
    }
    path->text[0] = '/';
    path->text[MAX(path->size, 1)] = 0;
}

static int directory_fd(const struct call *call, int index)
{
    bool has_one = index && call_row(call->number)->arguments[index - 1].type == ARGUMENT_DIRFD;
    return has_one ? (int)call->args[index - 1] : AT_FDCWD;
}

void names_resolve(const struct call *call, int index, struct path *path)
{
    const char *given = (const char *)call->args[index];
    long length = guest_strnlen(given, PATH_LIMIT);
    if (length < 0 || length == PATH_LIMIT)
        model_fail(length < 0 ? -EFAULT : -ENAMETOOLONG);
    int fd = directory_fd(call, index);
    const char *base = directory;
    if (*given != '/' && fd != AT_FDCWD) {
        const struct object *object = descriptor(fd)->object;
        if (length && object->kind != NODE_DIRECTORY)
            model_fail(-ENOTDIR);
        base = object->kind == NODE_DIRECTORY && length ? names_of_directory(object) : "/";
    }
    path->error = 0;
    path->was_empty = !length;
    path->wants_directory = length && given[length - 1] == '/';
    path->size = 0;
    append(path, *given == '/' ? "" : base);
    append(path, given);
}

static struct change_of_name **bucket(const char *path)
{
    uint32_t hash = 0;
    while (*path)
        hash = hash * 31 + *path++;
    return &changes[hash % BUCKETS];
}

static struct change_of_name *find_change(const char *path)
{
    struct change_of_name *change = *bucket(path);
    while (change && strcmp(change->path, path))
        change = change->next;
    return change;
}

static const struct name *first_name_from(const char *path)
{
    size_t low = 0, high = model.world->name_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strcmp(model.world->names[middle].path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return &model.world->names[low];
}

/* False if nothing at all is known of the path. Otherwise sets the object or the error. */
static bool find_exact(struct path *path, bool follows_link, struct object **object)
{
    const struct change_of_name *change = find_change(path->text);
    const struct name *name = first_name_from(path->text);
    path->error = -ENOENT;
    *object = change ? change->object : NULL;
    const struct name *end = model.world->names + model.world->name_count;
    if (name == end || strcmp(name->path, path->text))
        return *object;
    while (name + 1 < end && name[1].since && name[1].since <= model.now)
        name++;
    if (change && change->time >= name->since)
        return true;
    *object = NULL;
    if (name->link >= 0 && (!follows_link || name->node == -ENOENT))
        *object = object_of_node(name->link);
    else if (name->node >= 0)
        *object = object_of_node(name->node);
    else
        path->error = name->node;
    return true;
}

/* Rewrites an unknown path by way of its nearest known ancestor. False if that changes nothing. */
static bool follow_ancestor(struct path *path)
{
    char rest[sizeof path->text];
    size_t size = path->size;
    struct object *ancestor = NULL;
    memcpy(rest, path->text, size + 1);
    do {
        drop_last(path);
        append(path, "");
    } while (!find_exact(path, true, &ancestor) && path->size);
    const char *tail = rest + path->size + 1;
    bool moves = ancestor && ancestor->target && strcmp(ancestor->target, path->text);
    if (moves && ancestor->kind == NODE_LINK)
        drop_last(path);
    append(path, moves ? ancestor->target : "");
    append(path, tail);
    if (ancestor)
        path->error = ancestor->kind == NODE_DIRECTORY ? -ENOENT : -ENOTDIR;
    return moves;
}

static struct object *find(struct path *path, bool follows_link)
{
    for (int hops = 0; hops < LINK_LIMIT; hops++) {
        struct object *object;
        if (!find_exact(path, follows_link, &object) && path->size) {
            if (!follow_ancestor(path))
                return NULL;
        } else if (!object || object->kind != NODE_LINK || !follows_link) {
            return object;
        } else if (!object->target) {
            model_fail(UNANSWERABLE);
        } else {
            drop_last(path);
            append(path, object->target);
        }
    }
    path->error = -ELOOP;
    return NULL;
}

struct object *names_look_up(const struct call *call, int index, bool follows_link,
                             struct path *path)
{
    names_resolve(call, index, path);
    int fd = directory_fd(call, index);
    if (path->was_empty && fd != AT_FDCWD)
        return descriptor(fd)->object;
    path->error = -ENOENT;
    struct object *object =
        path->was_empty ? NULL : find(path, follows_link || path->wants_directory);
    if (!object || !path->wants_directory || object->kind == NODE_DIRECTORY)
        return object;
    path->error = -ENOTDIR;
    return NULL;
}

long names_check_parent(struct path *path)
{
    struct path parent;
    if (path->error != -ENOENT || path->was_empty)
        return path->error;
    parent.size = 0;
    append(&parent, path->text);
    append(&parent, "..");
    return model.following || find(&parent, true) ? 0 : parent.error;
}

struct object *names_look_up_entry(const struct call *call, int index, struct path *path)
{
    names_resolve(call, index, path);
    if (path->was_empty)
        model_fail(-ENOENT);
    struct object *object = find(path, false);
    long error = object || model.following ? 0 : names_check_parent(path);
    if (error)
        model_fail(error);
    return object;
}

const char *names_copy(const struct path *path)
{
    return memcpy(model_allocate(path->size + 2), path->text, MAX(path->size, 1));
}

void names_set(const struct path *path, struct object *object)
{
    struct change_of_name *change = find_change(path->text);
    if (!change) {
        change = model_allocate(sizeof *change);
        *change = (struct change_of_name){*bucket(path->text), names_copy(path), NULL, 0};
        *bucket(path->text) = change;
    }
    change->object = object;
    change->time = model.now;
}

bool names_have_changed(const struct path *path)
{
    return find_change(path->text);
}

struct children {
    const char *directory;
    size_t size;
    name_visitor *visit;
    void *context;
};

static void visit_if_child(const struct children *children, const char *candidate)
{
    const char *name = candidate + children->size + 1;
    if (strncmp(candidate, children->directory, children->size) || name[-1] != '/' || !*name)
        return;
    for (const char *c = name; *c; c++)
        if (*c == '/')
            return;
    struct path path;
    struct object *object;
    path.size = 0;
    append(&path, candidate);
    if (find_exact(&path, false, &object) && object)
        children->visit(children->context, name, object);
}

void names_visit_children(const char *directory, name_visitor *visit, void *context)
{
    struct children children = {directory, directory[1] ? strlen(directory) : 0, visit, context};
    const struct name *end = model.world->names + model.world->name_count;
    for (const struct name *name = first_name_from(directory);
         name < end && !strncmp(name->path, directory, children.size); name++)
        if (!name->since && !find_change(name->path))
            visit_if_child(&children, name->path);
    for (size_t i = 0; i < BUCKETS; i++)
        for (const struct change_of_name *change = changes[i]; change; change = change->next)
            visit_if_child(&children, change->path);
}
