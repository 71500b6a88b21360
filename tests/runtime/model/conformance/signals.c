/* Signal actions, masks, queues and stacks. */
#include "runtime/model/conformance/harness.h"

static volatile bool own_was_blocked, other_was_blocked;
static char alternate_stack[1 << 16];
static char *volatile handler_frame;
static volatile int stack_flags;
static sigjmp_buf escape;

static void note_context(int number)
{
    stack_t stack;
    own_was_blocked = is_blocked(number);
    other_was_blocked = is_blocked(SIGUSR2);
    handler_frame = __builtin_frame_address(0);
    sigaltstack(NULL, &stack);
    stack_flags = stack.ss_flags;
    block(SIGHUP);
}

static void raise_and_note_context(int flags)
{
    struct sigaction action = {
        .sa_handler = note_context, .sa_mask = *only(SIGUSR2), .sa_flags = flags};
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0 && raise(SIGUSR1) == 0);
}

static void jump_out(int number)
{
    siglongjmp(escape, number);
}

static int queue(int number, int value)
{
    return sigqueue(getpid(), number, (union sigval){.sival_int = value});
}

TEST(kill_delivers_at_once_and_names_the_sender)
{
    catch_signal(SIGUSR1, 0);
    CHECK(kill(getpid(), SIGUSR1) == 0 && caught(SIGUSR1) == 1);
    CHECK(harness.last_signal.si_code == SI_USER && harness.last_signal.si_pid == getpid());
    CHECK(harness.last_signal.si_uid == getuid());
}

TEST(the_sender_is_the_real_user)
{
    drop_privileges();
    block(SIGUSR1);
    CHECK(kill(getpid(), SIGUSR1) == 0 && await_signal(SIGUSR1).si_uid == getuid());
}

TEST(tgkill_has_a_code_of_its_own)
{
    catch_signal(SIGUSR1, 0);
    CHECK(tgkill(getpid(), gettid(), SIGUSR1) == 0 && harness.last_signal.si_code == SI_TKILL);
}

TEST(kill_checks_its_arguments)
{
    CHECK(kill(getpid(), 0) == 0);
    CHECK_FAILS(kill(getpid(), 65), EINVAL);
    CHECK_FAILS(kill(NO_SUCH_PID, 0), ESRCH);
    CHECK_FAILS(tgkill(getpid(), NO_SUCH_PID, 0), ESRCH);
}

TEST(an_action_is_read_back)
{
    struct sigaction action = {.sa_handler = jump_out,
                               .sa_mask = *only(SIGHUP),
                               .sa_flags = SA_RESTART},
                     old;
    CHECK(sigaction(SIGUSR1, &action, &old) == 0 && old.sa_handler == SIG_DFL);
    CHECK(sigaction(SIGUSR1, NULL, &old) == 0 && old.sa_handler == jump_out);
    CHECK(old.sa_flags & SA_RESTART && sigismember(&old.sa_mask, SIGHUP));
}

TEST(kill_and_stop_cannot_be_caught_or_blocked)
{
    struct sigaction ignore = {.sa_handler = SIG_IGN};
    CHECK_FAILS(sigaction(SIGKILL, &ignore, NULL), EINVAL);
    CHECK_FAILS(sigaction(SIGSTOP, &ignore, NULL), EINVAL);
    block(SIGKILL);
    block(SIGSTOP);
    CHECK(!is_blocked(SIGKILL) && !is_blocked(SIGSTOP));
}

TEST(sigprocmask_checks_its_arguments)
{
    CHECK_FAILS(sigprocmask(99, only(SIGUSR1), NULL), EINVAL);
    CHECK_FAILS(syscall(SYS_rt_sigprocmask, SIG_BLOCK, only(SIGUSR1), NULL, 4), EINVAL);
    CHECK_FAILS(syscall(SYS_rt_sigprocmask, SIG_BLOCK, bad_address, NULL, 8), EFAULT);
}

static void block_and_then_catch(int number)
{
    catch_signal(number, 0);
    block(number);
    CHECK(raise(number) == 0 && is_pending(number) && !caught(number));
    unblock(number);
    CHECK(caught(number) == 1);
}

TEST(ordinary_signals_wait_while_blocked)
{
    static const int numbers[] = {SIGHUP,    SIGINT,  SIGQUIT,  SIGABRT,   SIGUSR1, SIGUSR2,
                                  SIGPIPE,   SIGALRM, SIGTERM,  SIGSTKFLT, SIGCHLD, SIGCONT,
                                  SIGTSTP,   SIGTTIN, SIGTTOU,  SIGURG,    SIGXCPU, SIGXFSZ,
                                  SIGVTALRM, SIGPROF, SIGWINCH, SIGIO,     SIGPWR};
    for (int i = 0; i < COUNT(numbers); i++)
        block_and_then_catch(numbers[i]);
}

TEST(realtime_signals_wait_while_blocked)
{
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        block_and_then_catch(number);
}

TEST(a_raised_sigill_waits_while_blocked)
{
    block_and_then_catch(SIGILL);
}

TEST(a_raised_sigtrap_waits_while_blocked)
{
    block_and_then_catch(SIGTRAP);
}

TEST(a_raised_sigbus_waits_while_blocked)
{
    block_and_then_catch(SIGBUS);
}

TEST(a_raised_sigfpe_waits_while_blocked)
{
    block_and_then_catch(SIGFPE);
}

TEST(a_raised_sigsegv_waits_while_blocked)
{
    block_and_then_catch(SIGSEGV);
}

TEST(a_raised_sigsys_waits_while_blocked)
{
    block_and_then_catch(SIGSYS);
}

TEST(some_signals_are_ignored_by_default)
{
    CHECK(raise(SIGCHLD) == 0 && raise(SIGURG) == 0 && raise(SIGWINCH) == 0 && raise(SIGCONT) == 0);
    CHECK(!is_pending(SIGCHLD));
}

TEST(a_standard_signal_is_pending_only_once)
{
    catch_signal(SIGUSR1, 0);
    block(SIGUSR1);
    CHECK(queue(SIGUSR1, 1) == 0 && queue(SIGUSR1, 2) == 0);
    unblock(SIGUSR1);
    CHECK(caught(SIGUSR1) == 1 && harness.last_signal.si_int == 1);
}

TEST(realtime_signals_all_queue_in_order)
{
    block(SIGRTMIN);
    for (int i = 0; i < 300; i++)
        CHECK(queue(SIGRTMIN, i) == 0);
    for (int i = 0; i < 300; i++) {
        siginfo_t info = await_signal(SIGRTMIN);
        CHECK(info.si_code == SI_QUEUE && info.si_int == i);
    }
    CHECK(!is_pending(SIGRTMIN));
}

TEST(the_lowest_realtime_signal_comes_first)
{
    sigset_t both = *only(SIGRTMIN);
    sigaddset(&both, SIGRTMAX);
    CHECK(sigprocmask(SIG_SETMASK, &both, NULL) == 0 && queue(SIGRTMAX, 0) == 0 &&
          queue(SIGRTMIN, 0) == 0);
    CHECK(sigwaitinfo(&both, NULL) == SIGRTMIN && sigwaitinfo(&both, NULL) == SIGRTMAX);
}

TEST(the_queue_has_a_limit)
{
    block(SIGRTMIN);
    set_soft_limit(RLIMIT_SIGPENDING, 0);
    CHECK_FAILS(queue(SIGRTMIN, 0), EAGAIN);
}

TEST(ignoring_discards_a_pending_signal)
{
    block(SIGUSR1);
    block(SIGCHLD);
    CHECK(raise(SIGUSR1) == 0 && signal(SIGUSR1, SIG_IGN) != SIG_ERR && !is_pending(SIGUSR1));
    CHECK(raise(SIGCHLD) == 0 && signal(SIGCHLD, SIG_DFL) != SIG_ERR && !is_pending(SIGCHLD));
}

TEST(a_blocked_signal_is_kept_even_if_ignored)
{
    signal(SIGUSR1, SIG_IGN);
    block(SIGUSR1);
    CHECK(raise(SIGUSR1) == 0 && is_pending(SIGUSR1));
}

TEST(continue_and_stop_discard_each_other)
{
    block(SIGTSTP);
    block(SIGCONT);
    CHECK(raise(SIGTSTP) == 0 && raise(SIGCONT) == 0 && !is_pending(SIGTSTP) &&
          is_pending(SIGCONT));
    CHECK(raise(SIGTSTP) == 0 && is_pending(SIGTSTP) && !is_pending(SIGCONT));
}

TEST(a_handler_has_a_mask_that_ends_with_it)
{
    raise_and_note_context(0);
    CHECK(own_was_blocked && other_was_blocked);
    CHECK(!is_blocked(SIGUSR1) && !is_blocked(SIGUSR2) && !is_blocked(SIGHUP));
}

TEST(nodefer_leaves_the_signal_unblocked)
{
    raise_and_note_context(SA_NODEFER);
    CHECK(!own_was_blocked && other_was_blocked);
}

TEST(resethand_restores_the_default)
{
    catch_signal(SIGUSR1, SA_RESETHAND);
    CHECK(raise(SIGUSR1) == 0 && caught(SIGUSR1) == 1 && signal(SIGUSR1, SIG_IGN) == SIG_DFL);
}

TEST(onstack_selects_the_alternate_stack)
{
    CHECK(sigaltstack(&(stack_t){.ss_sp = alternate_stack, .ss_size = sizeof alternate_stack},
                      NULL) == 0);
    raise_and_note_context(0);
    CHECK(stack_flags == 0);
    raise_and_note_context(SA_ONSTACK);
    CHECK(stack_flags == SS_ONSTACK);
    CHECK((uintptr_t)handler_frame - (uintptr_t)alternate_stack < sizeof alternate_stack);
}

TEST(the_alternate_stack_is_checked_and_read_back)
{
    stack_t stack = {.ss_sp = alternate_stack, .ss_size = sizeof alternate_stack}, old;
    CHECK_FAILS(sigaltstack(&(stack_t){.ss_sp = alternate_stack, .ss_size = 100}, NULL), ENOMEM);
    CHECK(sigaltstack(&stack, &old) == 0 && old.ss_flags == SS_DISABLE);
    CHECK(sigaltstack(NULL, &old) == 0 && old.ss_sp == stack.ss_sp && old.ss_size == stack.ss_size);
}

TEST(a_signal_interrupts_a_read)
{
    int fd = new_pipe(0).reader;
    keep_interrupting(0);
    CHECK_FAILS(read_byte(fd), EINTR);
    CHECK_FAILS(pause(), EINTR);
}

TEST(restart_resumes_a_read)
{
    struct pipe_ends ends = new_pipe(0);
    block(SIGALRM);
    pthread_t thread = write_later(ends.writer);
    unblock(SIGALRM);
    keep_interrupting(SA_RESTART);
    CHECK(reads(ends.reader, "late"));
    join(thread);
}

TEST(sigsuspend_runs_the_handler_and_restores_the_mask)
{
    catch_signal(SIGUSR1, 0);
    block(SIGUSR1);
    raise(SIGUSR1);
    CHECK_FAILS(sigsuspend(only(0)), EINTR);
    CHECK(caught(SIGUSR1) == 1 && is_blocked(SIGUSR1));
}

TEST(sigtimedwait_times_out)
{
    int64_t start = now(CLOCK_MONOTONIC);
    CHECK_FAILS(sigtimedwait(only(SIGUSR1), NULL, &(struct timespec){0, 3 * MILLISECOND}), EAGAIN);
    CHECK(ms_since(start) >= 3);
}

TEST(a_handler_can_jump_out_of_a_trap)
{
    signal(SIGILL, jump_out);
    if (!sigsetjmp(escape, 1))
        __builtin_trap();
    CHECK(!is_blocked(SIGILL));
}
