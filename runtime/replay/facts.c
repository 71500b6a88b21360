/* Which calls are compared, and how far. */
#include "replay/facts.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#include "model/fs/descriptors.h"
#include "model/fs/epoll.h"
#include "model/fs/pipe.h"
#include "model/fs/pty.h"
#include "model/fs/timerfd.h"
#include "model/mm/views.h"
#include "model/net/options.h"
#include "model/net/socket_file.h"
#include "model/proc/children.h"
#include "model/proc/signals.h"
#include "model/sched/tasks.h"
#include "model/sched/timers.h"
#include "replay/file_facts.h"

/* The recorder keeps its own descriptors above this, where a poll can find them open. */
#define RECORDERS_DESCRIPTORS 1000

static bool reads(const struct call *call)
{
    const struct argument *arguments = call_row(call->number)->arguments;
    return arguments[0].type == ARGUMENT_FD && arguments[1].direction == DIRECTION_IN &&
           (arguments[1].length == LENGTH_RESULT ? arguments[1].unit == 1
                                                 : arguments[1].type > ARGUMENT_BUFFER);
}

static bool writes(const struct call *call)
{
    const struct argument *arguments = call_row(call->number)->arguments;
    return call->number == SYS_sendfile ||
           (arguments[0].type == ARGUMENT_FD && arguments[1].direction == DIRECTION_OUT &&
            (arguments[1].length == LENGTH_RESULT || arguments[1].type > ARGUMENT_BUFFER));
}

void facts_limit_transfer(const struct call *call, const struct event *event)
{
    size_t amount = MAX(event->result, 0);
    if (call->number == SYS_sendmmsg || call->number == SYS_recvmmsg)
        kernel.outside.messages = amount;
    else if (reads(call) || writes(call) || call->number == SYS_getrandom)
        kernel.outside.transferred = amount;
}

bool facts_gives_descriptor(const struct call *call)
{
    uint32_t command = call->args[1];
    if (call->number == SYS_signalfd || call->number == SYS_signalfd4)
        return (int)call->args[0] == -1;
    return call_row(call->number)->result_type == ARGUMENT_FD || call->number == SYS_dup ||
           (call->number == SYS_fcntl && (command == F_DUPFD || command == F_DUPFD_CLOEXEC)) ||
           (call->number == SYS_ioctl && command == TIOCGPTPEER);
}

static bool opens(const struct call *call)
{
    return call->number == SYS_open || call->number == SYS_openat;
}

bool facts_can_wake(const struct call *call, const struct call *waiting)
{
    if (opens(call))
        return opens(waiting);
    const struct file *file = descriptor_find(call->args[0]);
    if (call->number == SYS_flock ||
        (call->number == SYS_fcntl && (uint32_t)call->args[1] >= F_SETLK))
        return file && !facts_gives_descriptor(call);
    return file && !file->stream && file->operations->poll &&
           (writes(call) || call->number == SYS_shutdown || call->number == SYS_connect);
}

bool facts_lack_input(const struct call *call, const struct event *event)
{
    const struct file *file =
        reads(call) || call->number == SYS_accept || call->number == SYS_accept4
            ? descriptor_find(call->args[0])
            : NULL;
    if (!file || file->stream || !file->operations->poll || is_error(event->result))
        return false;
    const struct socket *socket = socket_of_file(file);
    if (!reads(call))
        return socket && !socket->pending;
    return (socket ? socket->queue.bytes : pipe_bytes(file)) < (size_t)MAX(event->result, 1);
}

/* The calls that replay serves with the same code as the model, or that only schedule threads. */
static bool is_mechanism(const struct call *call)
{
    switch (call->number) {
    case SYS_mmap:
        if (call->args[3] & MAP_FIXED)
            views_save_memory(call->args[0], call->args[1]);
        return true;
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_mremap:
        views_save_memory(call->args[0], call->args[1]);
        return true;
    case SYS_clone:
        return call->args[0] & CLONE_THREAD;
    case SYS_brk:
    case SYS_madvise:
    case SYS_shmat:
    case SYS_shmdt:
    case SYS_semget:
    case SYS_semop:
    case SYS_semtimedop:
    case SYS_semctl:
    case SYS_rt_sigaction:
    case SYS_rt_sigprocmask:
    case SYS_rt_sigreturn:
    case SYS_sigaltstack:
    case SYS_arch_prctl:
    case SYS_set_tid_address:
    case SYS_set_robust_list:
    case SYS_exit:
    case SYS_exit_group:
    case SYS_futex:
    case SYS_sched_yield:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_execve:
    case SYS_execveat:
        return true;
    default:
        return call_row(call->number)->treatment != TREATMENT_MODEL;
    }
}

static enum comparison expect_poll(const struct call *call, const struct event *event)
{
    struct bytes answer = {0};
    FOR_EACH_PART(part, event)
        if (!part->argument && part_direction(part) == DIRECTION_IN)
            answer = part_bytes(part);
    const struct pollfd *items = (const void *)answer.data;
    for (int adds = 0; adds < 2; adds++)
        for (size_t i = 0; i < answer.size / sizeof *items; i++)
            if (descriptor_find(items[i].fd))
                descriptor_find(items[i].fd)->reported_events =
                    adds
                        ? descriptor_find(items[i].fd)->reported_events | (uint16_t)items[i].revents
                        : 0;
    for (size_t i = 0; i < answer.size / sizeof *items; i++)
        if (items[i].fd >= RECORDERS_DESCRIPTORS && !descriptor_find(items[i].fd) &&
            items[i].revents != POLLNVAL)
            return COMPARE_SUCCESS;
    return call->number == SYS_ppoll ? COMPARE_RESULT : COMPARE_ALL;
}

static enum comparison expect_select(const struct event *event)
{
    static const uint32_t events[] = {0, POLLIN, POLLOUT, POLLPRI};
    for (uint32_t fd = 0; fd < current_process->descriptors.size; fd++)
        if (descriptor_find(fd))
            descriptor_find(fd)->reported_events = 0;
    FOR_EACH_PART(part, event)
        for (uint32_t fd = 0;
             part_direction(part) == DIRECTION_IN && part->argument < COUNT(events) &&
             fd < MIN(8 * part->size, current_process->descriptors.size);
             fd++)
            if (descriptor_find(fd) && part_bytes(part).data[fd / 8] >> fd % 8 & 1)
                descriptor_find(fd)->reported_events |= events[part->argument];
    return COMPARE_RESULT;
}

static enum comparison expect_readiness(const struct call *call, const struct event *event)
{
    kernel.outside.reports_readiness = true;
    if (event->result == -EINTR)
        return COMPARE_NOTHING;
    if (call->number == SYS_poll || call->number == SYS_ppoll)
        return expect_poll(call, event);
    if (call->number == SYS_select || call->number == SYS_pselect6)
        return expect_select(event);
    struct bytes given = event_part(event, 1);
    bool are_watched = epoll_expect(descriptor(call->args[0]), (const void *)given.data,
                                    given.size / sizeof(struct epoll_event));
    /* Another thread may have removed a file between the call's return and its place in the log. */
    return are_watched || !tasks_are_many() ? COMPARE_ALL : COMPARE_UNCHECKED;
}

/* A timer of the model is set a little later than the real one was. */
static void expect_signal(int number)
{
    if (number > 0 && number <= SIGNAL_LIMIT && !(signals_pending() & SIGNAL_BIT(number)))
        timers_expire_for(number);
}

static enum comparison expect_read(struct file *file, const struct event *event)
{
    struct timer *timer = timerfd_timer(file);
    struct bytes data = event_part(event, 1);
    if (timer && event->result > 0)
        timer->deadline = MIN(timer->deadline, kernel.now);
    /* The cookies of inotify count the whole machine's renames. */
    if (file->node && file->node->maker == SYS_inotify_init)
        return COMPARE_RESULT;
    if (!file->operations->depends_on_outside || file->inode != kernel.anonymous)
        return file_facts_before_read(file, event);
    for (size_t at = 0; !timer && at + sizeof(int) <= data.size; at += sizeof(siginfo_t))
        expect_signal(*(const int *)(data.data + at));
    return COMPARE_RESULT;
}

static enum comparison expect_ioctl(const struct call *call, const struct event *event,
                                    struct file *file)
{
    uint32_t request = call->args[1];
    struct bytes answer = event_part(event, 2);
    if (request == TIOCGPTN && answer.size == sizeof(uint32_t))
        pty_renumber(file, *(const uint32_t *)answer.data);
    if ((request == FIONREAD || request == TIOCOUTQ) && file_is_raced(file))
        return COMPARE_NOTHING;
    /* Another process may have changed an outside terminal. */
    return file->stream ? COMPARE_RESULT : COMPARE_ALL;
}

static enum comparison expect_of_file(const struct call *call, const struct event *event,
                                      struct file *file)
{
    long error = is_error(event->result) ? -event->result : 0;
    bool ends_stream =
        error == ECONNRESET || error == ECONNREFUSED || error == EIO || error == ETIMEDOUT;
    bool is_socket = socket_of_file(file);
    if (error && file->stream && !(ends_stream && !writes(call)) && call->number != SYS_connect)
        return COMPARE_NOTHING;
    if (error == EAGAIN && (file_is_raced(file) || (is_socket && writes(call))))
        return COMPARE_NOTHING;
    if (error == EINTR)
        return COMPARE_NOTHING;
    if (call->number == SYS_ioctl)
        return expect_ioctl(call, event, file);
    if (call->number == SYS_getsockopt)
        return options_depend_on_machine(call->args[1], call->args[2]) ? COMPARE_RESULT
                                                                       : COMPARE_ALL;
    if (call->number == SYS_connect && file->stream)
        return COMPARE_UNCHECKED;
    if (call->number == SYS_fcntl &&
        ((uint32_t)call->args[1] == F_GETLK || (uint32_t)call->args[1] == F_OFD_GETLK))
        return COMPARE_RESULT;
    return reads(call) ? expect_read(file, event) : file_facts_before(call, event);
}

/* A subreaper learns of an orphan only when it waits. */
static void expect_orphan(const struct event *event)
{
    struct bytes info = event->number == SYS_waitid ? event_part(event, 2) : (struct bytes){0};
    long pid = info.size ? ((const siginfo_t *)info.data)->si_pid : event->result;
    if (pid > 0 && current_process->is_subreaper && !children_find(pid))
        children_adopt(pid);
}

enum comparison facts_before(const struct call *call, const struct event *event)
{
    if (is_mechanism(call))
        return COMPARE_NOTHING;
    facts_limit_transfer(call, event);
    switch (call->number) {
    case SYS_poll:
    case SYS_ppoll:
    case SYS_select:
    case SYS_pselect6:
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
        return expect_readiness(call, event);
    case SYS_clock_gettime:
    case SYS_gettimeofday:
    case SYS_time:
        kernel.next_reading += !is_error(event->result);
        __attribute__((fallthrough));
    case SYS_getrusage:
        clock_calibrate(event);
        __attribute__((fallthrough));
    case SYS_times:
    case SYS_sysinfo:
    case SYS_getcpu:
    case SYS_clock_getres:
    case SYS_alarm:
    case SYS_getitimer:
    case SYS_setitimer:
    case SYS_timer_settime:
    case SYS_timer_gettime:
    case SYS_timer_getoverrun:
    case SYS_timerfd_settime:
    case SYS_timerfd_gettime:
    case SYS_sched_rr_get_interval:
    case SYS_sched_getattr:
    case SYS_mincore:
        return COMPARE_SUCCESS;
    case SYS_getppid:
        current_process->parent_pid = event->result;
        return COMPARE_ALL;
    case SYS_getpgrp:
    case SYS_getpgid:
        /* A parent may set its child's group. */
        if (call->number == SYS_getpgrp || !(int)call->args[0])
            current_process->group = event->result;
        return COMPARE_ALL;
    case SYS_timer_create:
        if (event_part(event, 2).size == sizeof(int))
            current_process->next_timer_id = *(const int *)event_part(event, 2).data;
        return COMPARE_ALL;
    case SYS_rt_sigtimedwait:
        expect_signal(event->result);
        return is_error(event->result) ? COMPARE_NOTHING : COMPARE_RESULT;
    case SYS_wait4:
    case SYS_waitid:
        expect_orphan(event);
        __attribute__((fallthrough));
    case SYS_rt_sigpending:
        return COMPARE_RESULT;
    case SYS_pidfd_open:
        return children_find(call->args[0]) ? COMPARE_ALL : COMPARE_NOTHING;
    case SYS_pidfd_send_signal:
        return COMPARE_NOTHING;
    default: {
        bool is_on_file = call_row(call->number)->arguments[0].type == ARGUMENT_FD;
        struct file *file = is_on_file ? descriptor_find(call->args[0]) : NULL;
        return file ? expect_of_file(call, event, file) : file_facts_before(call, event);
    }
    }
}

void facts_after(const struct call *call, const struct event *event)
{
    int number = call->args[0];
    if (!current_process->signal_count)
        return;
    if (call->number == SYS_rt_sigaction && !event->result && call->args[1] &&
        signal_disposition(number) == DISPOSITION_IGNORE)
        signals_discard(SIGNAL_BIT(number));
    /* The log has only the signals that ran a handler. */
    siginfo_t info;
    for (uint64_t due = signals_due(~current->signal_mask); due; due &= due - 1)
        if (!signal_has_effect(__builtin_ctzl(due) + 1))
            signals_take(due & -due, &info);
}
