/* Children are not run. They are part of the environment: the nth child that the program starts
 * is the nth that it started when recorded, and writes and ends as that one did. */
#include "model/proc/process.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "intercept/local.h"
#include "model/fs/names.h"
#include "model/recall.h"
#include "model/sched/wait.h"
#include "model/proc/exit.h"
#include "model/fs/descriptors.h"

/* The kernel's largest pid, so made-up ids near it are unlikely to clash with recorded ones. */
#define HIGHEST_ID 4194303

struct child {
    struct child *next;
    uint32_t pid;
};

static struct {
    struct child *children;
    uint32_t ids_used, umask, forks;
} process PROGRAM_STATE;

static struct rlimit limits[RLIM_NLIMITS] PROGRAM_TABLE;

void process_start(void)
{
    FOR_EACH_ANSWER(answer, SYS_getrlimit)
        if (answer->event->kind == EVENT_SURVEY && answer->event->args[0] < RLIM_NLIMITS)
            memcpy(&limits[answer->event->args[0]], event_part(answer->event, 1).data,
                   sizeof *limits);
    FOR_EACH_ANSWER(answer, SYS_umask)
        process.umask = answer->event->result;
    descriptor_limit = limits[RLIMIT_NOFILE].rlim_cur;
}

uint32_t process_new_id(void)
{
    return HIGHEST_ID - process.ids_used++ % (HIGHEST_ID / 2);
}

uint32_t process_umask(void)
{
    return process.umask;
}

void process_add_child(uint32_t pid)
{
    struct child *child = model_allocate(sizeof *child);
    *child = (struct child){process.children, pid};
    process.children = child;
    process.forks++;
}

static struct child **find_child(uint32_t pid)
{
    struct child **link = &process.children;
    while (*link && (*link)->pid != pid)
        link = &(*link)->next;
    return link;
}

bool process_has_child(uint32_t pid)
{
    return *find_child(pid);
}

long process_fork(const struct call *call)
{
    uint32_t skipped = 0, pid;
    if (call_clone_flags(call) & CLONE_PIDFD)
        return UNANSWERABLE;
    /* Python lists every recorded fork, vfork or clone of a process under SYS_fork. */
    FOR_EACH_ANSWER(answer, SYS_fork) {
        if (skipped++ < process.forks)
            continue;
        pid = answer->event->result;
        if (call_clone_flags(call) & CLONE_PARENT_SETTID)
            STORE(call->args[2], pid);
        process_add_child(pid);
        return pid;
    }
    return UNANSWERABLE;
}

static void reap(uint32_t pid)
{
    struct child **link = find_child(pid);
    if (*link)
        *link = (*link)->next;
}

/* Returns the pid of a child that has ended, with its wait status. */
static long wait_for_child(int wanted, int options, int *status)
{
    const struct node *arrivals = &model.world->nodes[model.world->child_node];
    if (wanted > 0 ? !process_has_child(wanted) : !process.children)
        return -ECHILD;
    for (uint32_t i = 0; i < arrivals->message_count; i++) {
        const struct message *end = &model.world->messages[arrivals->first_message + i];
        if ((wanted > 0 && end->value != wanted) || !process_has_child(end->value))
            continue;
        if (end->arrival > model.horizon) {
            wait_for_message(end);
            break;
        }
        memcpy(status, end->data, sizeof *status);
        if (!(options & WNOWAIT))
            reap(end->value);
        return end->value;
    }
    return wait_at_most(options & WNOHANG ? 0 : FOREVER);
}

static long answer_wait4(const struct call *call)
{
    int status;
    struct rusage usage = {0};
    long pid = wait_for_child(call->args[0], call->args[2], &status);
    if (pid > 0 && call->args[1])
        STORE(call->args[1], status);
    if (pid > 0 && call->args[3])
        STORE(call->args[3], usage);
    return pid;
}

static long answer_waitid(const struct call *call)
{
    int status = 0, kind = call->args[0];
    if (kind > P_PGID || !(call->args[3] & WEXITED))
        return UNANSWERABLE;
    long pid = wait_for_child(kind == P_PID ? (int)call->args[1] : -1, call->args[3], &status);
    if (pid < 0)
        return pid;
    siginfo_t info = {0};
    if (pid) {
        info.si_signo = SIGCHLD;
        info.si_pid = pid;
        info.si_code = WIFEXITED(status) ? CLD_EXITED : CLD_KILLED;
        info.si_status = WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status);
    }
    if (call->args[2])
        store(call->args[2], &info, offsetof(siginfo_t, si_utime));
    return 0;
}

static long follow_wait(const struct call *call)
{
    const struct node *arrivals = &model.world->nodes[model.world->child_node];
    bool keeps = call->number == SYS_waitid && call->args[3] & WNOWAIT;
    for (uint32_t i = 0; i < arrivals->message_count && !keeps; i++)
        if (model.world->messages[arrivals->first_message + i].event == model.following)
            reap(model.world->messages[arrivals->first_message + i].value);
    return 0;
}

static long answer_execve(const struct call *call)
{
    struct path path;
    struct object *object = names_look_up(call, call->number == SYS_execveat, true, &path);
    if (!object || object->kind != NODE_FILE)
        return object ? -EACCES : path.error;
    model_end(OUTCOME_REPLACED, 0);
}

static long answer_getpid(const struct call *call)
{
    (void)call;
    return model.world->pid;
}

static long answer_umask(const struct call *call)
{
    long previous = process.umask;
    process.umask = call->args[0] & 0777;
    return previous;
}

static long answer_limit(const struct call *call)
{
    bool is_prlimit = call->number == SYS_prlimit64;
    uint32_t resource = call->args[is_prlimit], pid = is_prlimit ? call->args[0] : 0;
    uint64_t wanted = call->number == SYS_getrlimit ? 0 : call->args[1 + is_prlimit];
    uint64_t previous = is_prlimit ? call->args[3] : wanted ? 0 : call->args[1];
    if (pid && pid != model.world->pid)
        return UNANSWERABLE;
    if (resource >= RLIM_NLIMITS)
        return -EINVAL;
    struct rlimit old = limits[resource], new;
    if (wanted) {
        FETCH(new, wanted);
        if (new.rlim_cur > new.rlim_max)
            return -EINVAL;
        if (new.rlim_max > old.rlim_max && !model.following && recall(call))
            return -EPERM;
        limits[resource] = new;
        descriptor_limit = limits[RLIMIT_NOFILE].rlim_cur;
        local_observe(call);
    }
    if (previous && !model.following)
        STORE(previous, old);
    return 0;
}

static long answer_sched_getaffinity(const struct call *call)
{
    FOR_EACH_ANSWER(answer, SYS_sched_getaffinity) {
        struct bytes mask = event_part(answer->event, 2);
        uint32_t room = call->args[1];
        if (answer->event->kind != EVENT_SURVEY)
            continue;
        if (room % 8 || !room)
            return -EINVAL;
        store(call->args[2], mask.data, MIN(room, mask.size));
        return MIN(room, mask.size);
    }
    return UNANSWERABLE;
}

const struct answerer process_calls[] = {
    {SYS_wait4, answer_wait4, follow_wait},
    {SYS_waitid, answer_waitid, follow_wait},
    {SYS_execve, answer_execve, NULL},
    {SYS_execveat, answer_execve, NULL},
    {SYS_getpid, answer_getpid, NULL},
    {SYS_umask, answer_umask, answer_umask},
    {SYS_getrlimit, answer_limit, NULL},
    {SYS_setrlimit, answer_limit, answer_limit},
    {SYS_prlimit64, answer_limit, answer_limit},
    {SYS_sched_getaffinity, answer_sched_getaffinity, NULL},
    {0},
};
