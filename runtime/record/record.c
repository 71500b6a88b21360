/* The recorder's handlers for syscalls, trapped instructions and faults. */
#include "record/record.h"

#include <linux/futex.h>
#include <sys/sem.h>

#include "base/guest.h"
#include "base/sys.h"
#include "intercept/local.h"
#include "intercept/signals.h"
#include "load/memory.h"
#include "record/buffers.h"
#include "record/dirty.h"
#include "record/exec.h"
#include "record/fork.h"
#include "record/identity.h"
#include "record/kernel.h"
#include "record/log.h"
#include "record/mapping.h"
#include "record/notes.h"
#include "record/pi_futex.h"
#include "record/preempt.h"
#include "record/refusals.h"
#include "record/sharing.h"
#include "record/signals.h"
#include "record/watch.h"

/* A thread that only polls the clock still lets others run this often. */
#define CALLS_BETWEEN_TURNS 64
#define LOGGED_AHEAD_LIMIT 65536

static bool is_futex(const struct call *call, int operation)
{
    return call->number == SYS_futex && (int)(call->args[1] & FUTEX_CMD_MASK) == operation;
}

static bool may_stop_itself(const struct call *call)
{
    const uint64_t *args = call->args + (call->number == SYS_tgkill);
    int pid = call->args[0], number = args[1];
    return number >= SIGSTOP && number <= SIGTTOU && (pid <= 0 || pid == sys(getpid));
}

static bool only_raises_semaphores(const struct call *call)
{
    struct sembuf each;
    for (uint32_t i = 0; i < (uint32_t)call->args[2]; i++)
        if (!guest_copy(&each, (struct sembuf *)call->args[1] + i, sizeof each) || each.sem_op <= 0)
            return false;
    return true;
}

/* These never wait. Some also have to be logged in the order in which they took effect. */
static bool keeps_scheduler_lock(const struct call *call)
{
    static unsigned streak;
    switch (call->number) {
    case SYS_close:
    case SYS_dup:
    case SYS_dup2:
    case SYS_dup3:
    case SYS_epoll_ctl:
    case SYS_semctl:
        return true;
    case SYS_semop:
    case SYS_semtimedop:
        return only_raises_semaphores(call);
    case SYS_kill:
    case SYS_tgkill:
        return !may_stop_itself(call);
    case SYS_write:
    case SYS_writev:
        /* This may wait, but not for the program. */
        return sharing_is_active() && descriptor_console(call->args[0]);
    case SYS_lseek:
    case SYS_pread64:
    case SYS_fstat:
    case SYS_newfstatat:
    case SYS_getrusage:
    case SYS_setitimer:
        /* A turn of another process costs far more than these do. */
        return !threads_are_many();
    case SYS_clock_gettime:
    case SYS_gettimeofday:
    case SYS_time:
    case SYS_getpid:
    case SYS_gettid:
        return ++streak % CALLS_BETWEEN_TURNS;
    default:
        return is_futex(call, FUTEX_WAKE_OP) || is_futex(call, FUTEX_UNLOCK_PI) ||
               is_futex(call, FUTEX_TRYLOCK_PI) ||
               (is_futex(call, FUTEX_WAKE) && !threads_are_many());
    }
}

static long pass_to_kernel(const struct call *call)
{
    struct real_thread *self = real_current;
    bool lets_others_run =
        (threads_are_many() || sharing_is_active()) && !keeps_scheduler_lock(call);
    bool locks_pi = is_futex(call, FUTEX_LOCK_PI) || is_futex(call, FUTEX_LOCK_PI2);
    long result;
    if (locks_pi || is_futex(call, FUTEX_UNLOCK_PI))
        pi_futex_before(locks_pi);
    if (lets_others_run)
        scheduler_unlock();
    /* An EINTR caused only by the recorder's own timer is hidden from the program. */
    do
        result = kernel_call(call, &self->has_caught);
    while (result == -EINTR && !self->has_caught && call->number != SYS_close);
    if (locks_pi)
        pi_futex_after_locking();
    if (lets_others_run)
        scheduler_lock(self);
    return result;
}

static long run_exec(const struct call *call)
{
    bool at = call->number == SYS_execveat;
    const uint64_t *args = call->args + at;
    struct exec_request request = {at ? (int)call->args[0] : AT_FDCWD, at ? (int)args[3] : 0,
                                   (char *)args[0], (char **)args[1], (char **)args[2]};
    struct handover handover = {.log_fd = event_log.fd,
                                .process = event_log.process,
                                .blocked_signals = current->signal_mask,
                                .ignored_signals = record_ignored_signals()};
    /* A timer signal left pending across execve would kill the new runtime: it has no handler. */
    preempt_stop();
    sharing_unlock();
    long error = exec_program(request, handover);
    sharing_lock();
    preempt_start();
    return error;
}

static long run(struct call call, bool from_loader)
{
    if (local_serve(&call) || refuse(&call) || descriptors_guard(&call) || identity_redirect(&call))
        return call.result;
    switch (call.number) {
    case SYS_mmap:
        return record_mmap(&call, from_loader);
    case SYS_shmat:
        return record_shmat(&call);
    case SYS_mprotect:
        return memory_mprotect(call.args[0], call.args[1], call.args[2]);
    case SYS_brk:
        return memory_brk(call.args[0]);
    case SYS_mremap: {
        long target = memory_place_remap(&call);
        return is_error(target) ? target : memory_remap(&call, target);
    }
    case SYS_execve:
    case SYS_execveat:
        return run_exec(&call);
    default:
        return pass_to_kernel(&call);
    }
}

static void log_range(uint64_t start, uint64_t size)
{
    log_memory((void *)start, size);
}

static void log_finished(const struct call *call, const struct before *before, bool from_loader)
{
    const struct call_row *row = call_row(call->number);
    bool writes =
        row->arguments[0].type == ARGUMENT_FD && row->arguments[1].direction == DIRECTION_OUT &&
        (row->arguments[1].length == LENGTH_RESULT || row->arguments[1].type > ARGUMENT_BUFFER);
    uint8_t flags = writes ? descriptor_console(call->args[0]) : 0;
    log_call(EVENT_CALL, flags | (from_loader ? EVENT_FROM_LOADER : 0), call, before);
    notes_after_call(call, from_loader);
    if (is_error(call->result))
        return;
    if (call->number == SYS_mmap)
        note_mmap(call);
    if (call->number == SYS_mremap)
        note_mremap(call);
    if (call->number == SYS_madvise)
        note_madvise(call);
    if (call->number == SYS_shmat)
        note_shmat(call);
    watch_follow(call);
    buffers_visit_irregular(call, log_range);
    descriptors_follow(call);
    local_observe(call);
    if (call->number == SYS_rt_sigaction && call->args[1])
        record_mirror_action(call->args[0]);
}

static NORETURN void leave(struct call *call, const struct before *before, bool from_loader)
{
    log_finished(call, before, from_loader);
    if (call->number == SYS_exit && threads_are_many()) {
        preempt_stop();
        threads_exit(call->args[0]);
    }
    sharing_leave();
    log_event((struct event){.kind = EVENT_END, .result = call->args[0] & 0xff}, NULL, 0);
    fork_return_memory();
    sys_exit(call->args[0]);
}

/* Whoever reads the output may kill the process before the call has returned, so it is logged
 * beforehand, as complete. Returns NULL for other calls. */
static struct event *log_ahead(const struct call *call, const struct before *before)
{
    uint8_t console = call->number == SYS_write ? descriptor_console(call->args[0]) : 0;
    struct call complete = *call;
    complete.result = call->args[2];
    if (!console || threads_are_many() || call->args[2] > LOGGED_AHEAD_LIMIT)
        return NULL;
    return log_call(EVENT_CALL, console, &complete, before);
}

/* False if a signal came first. */
static bool serve_regular(struct call *call, const struct before *before, bool from_loader)
{
    int fatal_signal = record_fatal_signal(call);
    if (fatal_signal) {
        log_finished(call, before, from_loader);
        record_die(fatal_signal, 0);
    }
    sharing_before_call(call, before);
    struct event *ahead = log_ahead(call, before);
    uint64_t start = watch_is_active() ? sys_now() : 0;
    call->result = run(*call, from_loader);
    sharing_after_call(call, before);
    bool is_logged = ahead && ahead->result == call->result;
    if (ahead && !is_logged)
        ahead->kind = EVENT_UNFINISHED;
    if (call->result == NOT_STARTED)
        return false;
    if (!is_logged)
        log_finished(call, before, from_loader);
    if (start && sharing_is_logged())
        watch_note_changes(sys_now() - start);
    return true;
}

/* No signal may be caught halfway through these. */
static bool changes_signal_state(long number)
{
    return number == SYS_rt_sigprocmask || number == SYS_rt_sigreturn || number == SYS_clone ||
           number == SYS_fork || number == SYS_vfork || number == SYS_execve ||
           number == SYS_execveat || number == SYS_exit;
}

/* False if a signal came first. */
static bool serve(struct call *call)
{
    bool from_loader = launch_is_loader(current->context.rip);
    struct before before;
    if (real_current->has_caught)
        return false;
    parts_prepare(call, &before);
    switch (call->number) {
    case SYS_exit:
    case SYS_exit_group:
        leave(call, &before, from_loader);
    case SYS_rt_sigreturn:
        log_call(EVENT_CALL, 0, call, &before);
        if (!signal_sigreturn())
            record_die(SIGSEGV, EVENT_FAULT);
        return true;
    case SYS_clone:
    case SYS_fork:
    case SYS_vfork:
        record_clone(call);
        break;
    default:
        if (!serve_regular(call, &before, from_loader))
            return false;
    }
    current->context.rax = call->result;
    return true;
}

static void on_call(struct call *call)
{
    bool holds = changes_signal_state(call->number);
    local_arrive(call);
    for (;;) {
        if (holds)
            record_hold_signals();
        if (serve(call))
            break;
        if (record_deliver_signal(NULL, EVENT_BEFORE_CALL)) {
            call = NULL;
            break;
        }
    }
    if (holds)
        record_mirror_mask();
    while (real_current->has_caught) {
        record_deliver_signal(call, 0);
        call = NULL;
    }
}

static void on_instruction(enum instruction instruction, uint64_t registers[4])
{
    struct event event = {.kind = EVENT_INSTRUCTION,
                          .number = instruction,
                          .args = {(uint32_t)registers[0], (uint32_t)registers[2]}};
    gate_execute(instruction, registers);
    memcpy(&event.args[2], registers, 4 * sizeof *registers);
    log_event(event, NULL, 0);
}

static void on_fault(void)
{
    /* In replay a mapped file is plain memory, so a page past its end would not fault. */
    const siginfo_t info = current->fault.info;
    bool repeats = info.si_signo != SIGBUS || info.si_code != BUS_ADRERR;
    record_hold_signals();
    bool is_handled = signal_enter_fault_handler();
    if (!repeats)
        preempt_log_checkpoint();
    if (!is_handled)
        record_die(info.si_signo, repeats ? EVENT_FAULT : 0);
    record_mirror_mask();
}

static void on_signal(siginfo_t *info, ucontext_t *interrupted)
{
    if (!preempt_take_signal(info, interrupted))
        record_catch_signal(info, interrupted);
}

const struct gate_handlers record_handlers = {.call = on_call,
                                              .instruction = on_instruction,
                                              .fault = on_fault,
                                              .signal = on_signal,
                                              .write_fault = dirty_on_write_fault};
