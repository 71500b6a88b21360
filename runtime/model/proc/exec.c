/* execve: the new program is loaded in place of the old. */
#include <sys/auxv.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/text.h"
#include "intercept/breakpoints.h"
#include "intercept/local.h"
#include "intercept/signals.h"
#include "load/memory.h"
#include "load/overlay.h"
#include "load/script.h"
#include "model/detect/injection.h"
#include "model/fs/content.h"
#include "model/fs/descriptors.h"
#include "model/fs/lookup.h"
#include "model/mm/forking.h"
#include "model/proc/exit.h"
#include "model/proc/fork.h"
#include "model/proc/process.h"
#include "model/proc/switch.h"
#include "model/proc/tree.h"
#include "model/sched/tasks.h"
#include "model/sched/wait.h"

/* The kernel's limits on one string, and on all of them with their pointers. */
#define STRING_LIMIT (32 * PAGE)
#define LEAST_ROOM (32 * PAGE)
#define MOST_ROOM (6UL << 20)

struct strings {
    uint8_t *start;
    size_t size, room;
};

static struct {
    struct launch launch;
    struct script script;
    char name[PATH_LIMIT + 32];
    uint8_t *strings;
} exec;

static struct inode *executable(struct inode *inode)
{
    if (!inode_is(inode, S_IFREG))
        kernel_fail(inode_is(inode, S_IFLNK) ? -ELOOP : -EACCES);
    must(inode_permission(inode, X_OK));
    return inode;
}

static struct inode *executable_at(const char *path)
{
    struct lookup lookup = lookup_from(current_process->directory, current_process->root, path);
    lookup_follow(&lookup);
    return executable(lookup_found(&lookup));
}

/* Only the plan's binaries can be mapped. Python may add another, if this is the machine's. */
static const char *read_elf(struct elf *elf, const struct inode *inode, long error)
{
    const struct binary *binary = base_binary(inode);
    if (!binary || inode->content.is_written) {
        kernel.lacking = inode->is_own ? NULL : inode->dentry;
        kernel_fail(INCONCLUSIVE);
    }
    must(elf_read(elf, binary->fd) ? error : 0);
    return binary->path;
}

static void find_program(struct inode *inode)
{
    struct launch *launch = &exec.launch;
    char path[PATH_LIMIT];
    for (exec.script = (struct script){.name = exec.name};;) {
        char *line = script_next_line(&exec.script);
        struct transfer transfer = transfer_of_kernel(line, SCRIPT_LINE);
        line[must(content_read(inode, &transfer))] = 0;
        if (!strncmp(line, ELFMAG, SELFMAG))
            break;
        const char *interpreter;
        must(script_parse(&exec.script, &interpreter));
        inode = executable_at(interpreter);
    }
    launch->program_path = read_elf(&launch->program, inode, -ENOEXEC);
    launch->loader_path = elf_loader_path(&launch->program, path)
                              ? read_elf(&launch->loader, executable_at(path), -ELIBBAD)
                              : "";
}

static void set_name(int directory, const char *path)
{
    struct text prefix = {0};
    size_t length = fetch_length(path, PATH_LIMIT, -ENAMETOOLONG);
    if (directory != AT_FDCWD && FETCH(path) != '/')
        text_add(&prefix, length ? "/dev/fd/%d/" : "/dev/fd/%d", directory);
    memcpy(exec.name, prefix.data, prefix.size);
    fetch(exec.name + prefix.size, path, length + 1);
    exec.launch.name = (struct bytes){(uint8_t *)exec.name, prefix.size + length + 1};
}

static uint8_t *make_room(struct strings *strings, size_t size)
{
    if (size + sizeof(char *) > strings->room)
        kernel_fail(-E2BIG);
    strings->room -= size + sizeof(char *);
    return strings->start + (strings->size += size) - size;
}

static void add_own(struct strings *strings, const char *string)
{
    memcpy(make_room(strings, strlen(string) + 1), string, strlen(string) + 1);
}

static void add_list(struct strings *strings, const char *const *list)
{
    for (const char *string; list && (string = FETCH(list)); list++) {
        size_t size = fetch_length(string, STRING_LIMIT, -E2BIG) + 1;
        fetch(make_room(strings, size), string, size);
    }
}

static void copy_strings(const char *const *arguments, const char *const *variables)
{
    uint64_t room = current_process->limits[RLIMIT_STACK].rlim_cur / 4;
    exec.strings = exec.strings ?: arena_private(MOST_ROOM);
    struct strings strings = {exec.strings, 0, MAX(MIN(room, MOST_ROOM), LEAST_ROOM)};
    for (size_t i = exec.script.prefix_count; i > 0; i--)
        add_own(&strings, exec.script.prefix[i - 1]);
    /* A script's path takes the place of its first argument. */
    add_list(&strings, arguments + (strings.size && arguments && FETCH(arguments)));
    if (!strings.size)
        add_own(&strings, "");
    exec.launch.arguments = (struct bytes){strings.start, strings.size};
    strings.start += strings.size, strings.size = 0;
    add_list(&strings, variables);
    exec.launch.environment = (struct bytes){strings.start, strings.size};
}

static void set_facts(struct start_facts *facts)
{
    const struct credentials *own = current_credentials;
    *facts = *current_process->facts;
    for (uint64_t *pair = facts->auxiliary; *pair != AT_NULL; pair += 2)
        pair[1] = *pair == AT_UID      ? own->user.real
                  : *pair == AT_EUID   ? own->user.effective
                  : *pair == AT_GID    ? own->group.real
                  : *pair == AT_EGID   ? own->group.effective
                  : *pair == AT_SECURE ? own->user.real != own->user.effective ||
                                             own->group.real != own->group.effective
                                       : pair[1];
    for (size_t i = 0; i < sizeof facts->random; i++)
        facts->random[i] = kernel.random = hash_step(kernel.random, i + 1);
    facts->stack_size = current_process->limits[RLIMIT_STACK].rlim_cur;
    facts->blocked_signals = current->signal_mask;
    facts->ignored_signals = 0;
    for (int number = 1; number <= SIGNAL_LIMIT; number++)
        facts->ignored_signals |=
            signal_action(number)->handler == SIG_IGN ? SIGNAL_BIT(number) : 0;
}

static void replace_program(void)
{
    task_load();
    tasks_drop_others();
    current->id = current_process->pid;
    set_facts(&exec.launch.facts);
    forking_save_views();
    if (kernel.hooks->flush)
        kernel.hooks->flush(true);
    breakpoints_forget();
    memory_clear();
    overlay_forget();
    local_start(&exec.launch);
    memory_diverge();
    forking_start_memory();
    descriptors_close_on_exec();
    process_exec(&exec.launch);
    current_process->is_spawned = true;
    wait_wake_all();
}

SYSCALL(execveat, int directory, const char *path, const char *const *arguments,
        const char *const *variables, int flags)
{
    if (flags & ~(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW))
        return -EINVAL;
    const struct inode *program = executable(lookup_at(directory, path, flags));
    injection_note_spawn();
    injection_check(program);
    if (!tree_is_possible())
        model_end(OUTCOME_REPLACED, 0);
    switch_prepare(NULL);
    set_name(directory, path);
    find_program(executable(lookup_at(directory, path, flags)));
    copy_strings(arguments, variables);
    if (!fork_leave_parent())
        return SWITCHED;
    replace_program();
    return NO_RESULT;
}

SYSCALL(execve, const char *path, const char *const *arguments, const char *const *variables)
{
    return answer_execveat(AT_FDCWD, path, arguments, variables, 0);
}
