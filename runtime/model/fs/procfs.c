/* The directories and links of /proc/self. */
#include "model/fs/procfs.h"

#include "base/text.h"
#include "model/fs/descriptors.h"
#include "model/proc/children.h"
#include "model/proc/tree.h"
#include "model/sched/tasks.h"

#define DELETED " (deleted)"

static const struct {
    const char *name;
    enum proc_kind kind;
    mode_t mode;
} task_entries[] = {
    {"task", PROC_TASKS, S_IFDIR | 0555},
    {"fd", PROC_DESCRIPTORS, S_IFDIR | 0500},
    {"fdinfo", PROC_DESCRIPTOR_INFOS, S_IFDIR | 0555},
    {"cwd", PROC_CWD, S_IFLNK | 0777},
    {"root", PROC_ROOT, S_IFLNK | 0777},
    {"exe", PROC_EXE, S_IFLNK | 0777},
    {"auxv", PROC_AUXV, S_IFREG | 0400},
    {"cmdline", PROC_CMDLINE, S_IFREG | 0444},
    {"comm", PROC_COMM, S_IFREG | 0644},
    {"environ", PROC_ENVIRON, S_IFREG | 0400},
    {"limits", PROC_LIMITS, S_IFREG | 0444},
    {"maps", PROC_MAPS, S_IFREG | 0444},
    {"stat", PROC_STAT, S_IFREG | 0444},
    {"statm", PROC_STATM, S_IFREG | 0444},
    {"status", PROC_STATUS, S_IFREG | 0444},
};

static bool has_flag(const struct inode *inode, enum known_flag flag)
{
    return inode->known && inode->known->flags & flag;
}

bool procfs_has(const struct inode *directory)
{
    return directory->proc_kind || has_flag(directory, KNOWN_PROC | KNOWN_PROCESS);
}

/* -1 unless it is a plain decimal number. */
static int number_of(const char *name)
{
    long number = 0;
    for (const char *digit = name; *digit && number >= 0; digit++)
        number =
            *digit < '0' || *digit > '9' || number > INT32_MAX / 10 || (digit > name && !number)
                ? -1
                : number * 10 + *digit - '0';
    return number;
}

static void provide(struct dentry *dentry, enum proc_kind kind, mode_t mode, uint32_t number)
{
    struct inode *inode = dentry->inode;
    if (!mode) {
        dentry_set(dentry, NULL);
        return;
    }
    if (!inode || inode->proc_kind != kind) {
        inode = inode_new(mode, dentry->directory);
        inode->is_own = false;
        inode->proc_kind = kind;
        inode->proc_number = number;
        dentry_set(dentry, inode);
    }
    inode->status.st_mode = mode;
    inode->status.st_size = 0;
    inode->status.st_uid = current_credentials->user.effective;
    inode->status.st_nlink = kind == PROC_TASKS ? 2 + tasks_count() : 1;
}

/* Only the current process can be described, since the memory of the others is out of reach. */
static void refresh_in_tree(struct dentry *dentry, int number)
{
    if (!strcmp(dentry->name, "self")) {
        provide(dentry, PROC_SELF, S_IFLNK | 0777, 0);
    } else if ((uint32_t)number == current_process->pid) {
        if (!dentry->inode || !has_flag(dentry->inode, KNOWN_PROCESS))
            provide(dentry, PROC_PROCESS, S_IFDIR | 0555, number);
    } else if (number > 0 && (tree_find(number) || children_find(number))) {
        kernel_fail(INCONCLUSIVE);
    } else if (number > 0 && tree_replaces(number)) {
        dentry_set(dentry, NULL);
    }
}

void procfs_refresh(struct dentry *dentry)
{
    const struct inode *directory = dentry->directory;
    int number = number_of(dentry->name);
    const struct file *file = descriptor_find(number);
    if (has_flag(directory, KNOWN_PROC)) {
        if (!strcmp(dentry->name, "thread-self"))
            provide(dentry, PROC_THREAD_SELF, S_IFLNK | 0777, 0);
        else if (number > HIGHEST_ID && !dentry->inode)
            dentry_set(dentry, NULL);
        else if (kernel.tree_began)
            refresh_in_tree(dentry, number);
    } else if (directory->proc_kind == PROC_TASKS) {
        provide(dentry, PROC_TASK, task_find(number) ? S_IFDIR | 0555 : 0, number);
    } else if (directory->proc_kind == PROC_DESCRIPTORS) {
        mode_t access =
            file ? (file_can_read(file) ? 0500 : 0) | (file_can_write(file) ? 0300 : 0) : 0;
        provide(dentry, PROC_DESCRIPTOR, file ? S_IFLNK | access : 0, number);
    } else if (directory->proc_kind == PROC_DESCRIPTOR_INFOS) {
        provide(dentry, PROC_DESCRIPTOR_INFO, file ? S_IFREG | 0444 : 0, number);
    } else {
        for (size_t i = directory->proc_kind == PROC_TASK; i < COUNT(task_entries); i++)
            if (!strcmp(dentry->name, task_entries[i].name))
                provide(dentry, task_entries[i].kind, task_entries[i].mode,
                        directory->proc_number ?: current_process->pid);
    }
}

static void refresh(struct dentry *dentry, void *context)
{
    (void)context;
    procfs_refresh(dentry);
}

static void add_number(struct inode *directory, uint32_t number)
{
    struct text name = {0};
    text_add(&name, "%u", number);
    dentry_lookup(directory, name.data, name.size);
}

bool procfs_complete(struct inode *directory)
{
    enum proc_kind kind = directory->proc_kind;
    if (kind == PROC_TASKS)
        FOR_EACH_TASK(task)
            add_number(directory, task->thread.id);
    for (uint32_t fd = 0; kind > PROC_TASKS && fd < current_process->descriptors.size; fd++)
        if (descriptor_find(fd))
            add_number(directory, fd);
    dentries_visit(directory, refresh, NULL);
    return kind >= PROC_TASKS || has_flag(directory, KNOWN_LISTED);
}

bool procfs_is_magic_link(const struct inode *link)
{
    return link->proc_kind >= PROC_DESCRIPTOR;
}

bool procfs_jump(const struct inode *link, struct inode **inode, struct dentry **dentry)
{
    if (link->proc_kind == PROC_EXE)
        return false;
    const struct file *file =
        link->proc_kind == PROC_DESCRIPTOR ? descriptor_raw(link->proc_number) : NULL;
    *inode = file                          ? file->inode
             : link->proc_kind == PROC_CWD ? current_process->directory
                                           : current_process->root;
    *dentry = file ? file_dentry(file) : (*inode)->dentry;
    return true;
}

static const char *with_text(char out[PATH_LIMIT], const struct text *text)
{
    return memcpy(out, text->data, text->size + 1);
}

const char *procfs_name_of(const struct inode *inode, const struct dentry *dentry,
                           char out[PATH_LIMIT])
{
    struct text text = {0};
    if (dentry || inode == kernel.root) {
        size_t size = dentry_path(dentry, current_process->root, out);
        if (dentry && dentry->inode != inode && size + sizeof DELETED <= PATH_LIMIT)
            memcpy(out + size, DELETED, sizeof DELETED);
        return out;
    }
    if (inode_is(inode, S_IFIFO) || inode_is(inode, S_IFSOCK)) {
        text_add(&text, "%s:[%lu]", inode_is(inode, S_IFIFO) ? "pipe" : "socket",
                 inode->status.st_ino);
        return with_text(out, &text);
    }
    if (!inode->node || !inode->node->path)
        kernel_fail(INCONCLUSIVE);
    return inode->node->path;
}

const char *procfs_link_text(const struct inode *link, char out[PATH_LIMIT])
{
    struct text text = {0};
    struct inode *inode;
    struct dentry *dentry;
    if (link->proc_kind <= PROC_THREAD_SELF) {
        text_add(&text, "%u", current_process->pid);
        if (link->proc_kind == PROC_THREAD_SELF)
            text_add(&text, "/task/%u", current->id);
        return with_text(out, &text);
    }
    if (!procfs_jump(link, &inode, &dentry))
        return current_process->program;
    if (inode != kernel.anonymous)
        return procfs_name_of(inode, dentry, out);
    text_add(&text, "anon_inode:%s", descriptor_raw(link->proc_number)->operations->name);
    return with_text(out, &text);
}
