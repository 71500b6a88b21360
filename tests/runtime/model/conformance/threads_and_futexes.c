/* What threads share and what they keep apart, and how they wait for each other. */
#include "runtime/model/conformance/harness.h"
#include <linux/futex.h>
#include <semaphore.h>
#include <stdatomic.h>

static atomic_int word, other_word, thread_id, counter;
static pthread_mutex_t mutex;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

static long futex(atomic_int *address, int operation, int value, const void *timeout,
                  atomic_int *second, int third)
{
    return syscall(SYS_futex, address, operation | FUTEX_PRIVATE_FLAG, value, timeout, second,
                   third);
}

/* Returns once the thread has set thread_id. */
static pthread_t start_and_await(void (*function)(void))
{
    thread_id = 0;
    pthread_t thread = start_thread(function);
    while (!thread_id)
        sleep_ms(1);
    return thread;
}

static void new_mutex(int protocol, int robustness)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, protocol);
    pthread_mutexattr_setrobust(&attributes, robustness);
    CHECK(pthread_mutex_init(&mutex, &attributes) == 0);
}

static void note_id(void)
{
    thread_id = gettid();
    counter = getpid();
}

TEST(a_thread_has_its_own_id_in_the_same_process)
{
    join(start_thread(note_id));
    CHECK(gettid() == getpid() && thread_id != gettid() && counter == getpid());
}

static void change_shared_state(void)
{
    CHECK(dup2(new_file("f", "x"), 40) == 40 && chdir("d") == 0);
    umask(077);
    catch_signal(SIGUSR1, 0);
}

TEST(threads_share_descriptors_directory_umask_and_actions)
{
    new_directory("d");
    join(start_thread(change_shared_state));
    CHECK(reads(40, "x") && holds("../f", "x") && umask(0) == 077);
    CHECK(raise(SIGUSR1) == 0 && caught(SIGUSR1) == 1);
}

static void change_mask(void)
{
    CHECK(is_blocked(SIGUSR1) && !is_pending(SIGUSR1));
    block(SIGUSR2);
    raise(SIGUSR2);
}

TEST(a_thread_inherits_the_mask_and_then_has_its_own)
{
    block(SIGUSR1);
    raise(SIGUSR1);
    join(start_thread(change_mask));
    CHECK(!is_blocked(SIGUSR2) && is_pending(SIGUSR1));
}

static void take_sigwinch(void)
{
    block(SIGWINCH);
    thread_id = gettid();
    while (!word)
        sleep_ms(1);
    await_signal(SIGWINCH);
}

TEST(a_signal_ignored_by_default_is_kept_for_a_thread_that_blocks_it)
{
    word = 0;
    pthread_t thread = start_and_await(take_sigwinch);
    CHECK(tgkill(getpid(), thread_id, SIGWINCH) == 0);
    word = 1;
    join(thread);
}

static void suspend(void)
{
    CHECK_FAILS(sigsuspend(only(0)), EINTR);
}

TEST(a_signal_to_the_process_finds_a_thread_that_takes_it)
{
    catch_signal(SIGUSR1, 0);
    block(SIGUSR1);
    pthread_t thread = start_thread(suspend);
    CHECK(kill(getpid(), SIGUSR1) == 0);
    join(thread);
    CHECK(caught(SIGUSR1) == 1);
}

static void count_under_lock(void)
{
    for (int i = 0; i < 20; i++) {
        CHECK(pthread_mutex_lock(&mutex) == 0);
        int seen = counter;
        usleep(10);
        counter = seen + 1;
        CHECK(pthread_mutex_unlock(&mutex) == 0);
    }
}

TEST(a_mutex_excludes)
{
    new_mutex(PTHREAD_PRIO_NONE, PTHREAD_MUTEX_STALLED);
    counter = 0;
    pthread_t thread = start_thread(count_under_lock);
    count_under_lock();
    join(thread);
    CHECK(counter == 40);
}

static void await_condition(void)
{
    pthread_mutex_lock(&mutex);
    thread_id = gettid();
    while (!word)
        pthread_cond_wait(&condition, &mutex);
    pthread_mutex_unlock(&mutex);
}

TEST(a_broadcast_wakes_every_waiter)
{
    new_mutex(PTHREAD_PRIO_NONE, PTHREAD_MUTEX_STALLED);
    word = 0;
    pthread_t first = start_and_await(await_condition), second = start_and_await(await_condition);
    pthread_mutex_lock(&mutex);
    word = 1;
    pthread_cond_broadcast(&condition);
    pthread_mutex_unlock(&mutex);
    join(first);
    join(second);
}

static void lock_and_leave(void)
{
    CHECK(pthread_mutex_lock(&mutex) == 0);
}

TEST(a_robust_mutex_reports_a_dead_owner)
{
    new_mutex(PTHREAD_PRIO_NONE, PTHREAD_MUTEX_ROBUST);
    join(start_thread(lock_and_leave));
    CHECK(pthread_mutex_trylock(&mutex) == EOWNERDEAD);
    CHECK(pthread_mutex_consistent(&mutex) == 0 && pthread_mutex_unlock(&mutex) == 0);
}

TEST(a_timed_wait_reaches_its_deadline)
{
    sem_t semaphore;
    struct timespec end = timespec_of(now(CLOCK_REALTIME) + 3 * MILLISECOND);
    sem_init(&semaphore, 0, 0);
    CHECK_FAILS(sem_timedwait(&semaphore, &end), ETIMEDOUT);
    CHECK(now(CLOCK_REALTIME) >= nanoseconds(end));
}

TEST(a_futex_wait_needs_the_expected_value)
{
    word = 1;
    CHECK_FAILS(futex(&word, FUTEX_WAIT, 0, NULL, NULL, 0), EAGAIN);
    CHECK(futex(&word, FUTEX_WAKE, 1, NULL, NULL, 0) == 0);
}

TEST(a_futex_wait_ends_on_a_timeout_or_a_signal)
{
    word = 0;
    CHECK_FAILS(futex(&word, FUTEX_WAIT, 0, &(struct timespec){0, MILLISECOND}, NULL, 0),
                ETIMEDOUT);
    keep_interrupting(0);
    CHECK_FAILS(futex(&word, FUTEX_WAIT, 0, NULL, NULL, 0), EINTR);
}

TEST(futex_checks_its_arguments)
{
    CHECK_FAILS(futex((atomic_int *)((char *)&word + 1), FUTEX_WAKE, 1, NULL, NULL, 0), EINVAL);
    CHECK_FAILS(futex(bad_address, FUTEX_WAIT, 0, NULL, NULL, 0), EFAULT);
    CHECK_FAILS(futex(&word, FUTEX_WAKE_BITSET, 1, NULL, NULL, 0), EINVAL);
    CHECK_FAILS(futex(&word, 99, 0, NULL, NULL, 0), ENOSYS);
}

static void wait_on_bit_zero(void)
{
    CHECK(futex(&word, FUTEX_WAIT_BITSET, 0, NULL, NULL, 1) == 0);
}

TEST(a_wake_needs_a_common_bit)
{
    word = 0;
    pthread_t thread = start_thread(wait_on_bit_zero);
    do {
        sleep_ms(1);
        CHECK(futex(&word, FUTEX_WAKE_BITSET, 1, NULL, NULL, 2) == 0);
    } while (futex(&word, FUTEX_WAKE_BITSET, 1, NULL, NULL, 3) == 0);
    join(thread);
}

TEST(requeue_moves_a_waiter)
{
    word = 0;
    pthread_t thread = start_thread(wait_on_bit_zero);
    CHECK_FAILS(futex(&word, FUTEX_CMP_REQUEUE, 0, (void *)1, &other_word, 5), EAGAIN);
    while (futex(&word, FUTEX_CMP_REQUEUE, 0, (void *)1, &other_word, 0) == 0)
        sleep_ms(1);
    CHECK(futex(&word, FUTEX_WAKE, 1, NULL, NULL, 0) == 0);
    CHECK(futex(&other_word, FUTEX_WAKE, 1, NULL, NULL, 0) == 1);
    join(thread);
}

TEST(wake_op_changes_the_second_word)
{
    other_word = 3;
    CHECK(futex(&word, FUTEX_WAKE_OP, 1, (void *)1, &other_word,
                FUTEX_OP(FUTEX_OP_ADD, 4, FUTEX_OP_CMP_EQ, 0)) == 0);
    CHECK(other_word == 7);
}

static int pi_futex(int operation)
{
    return futex(&word, operation, 0, NULL, NULL, 0);
}

TEST(a_pi_futex_holds_the_id_of_its_owner)
{
    word = 0;
    CHECK_FAILS(pi_futex(FUTEX_UNLOCK_PI), EPERM);
    CHECK(pi_futex(FUTEX_TRYLOCK_PI) == 0 && word == gettid());
    CHECK_FAILS(pi_futex(FUTEX_LOCK_PI), EDEADLK);
    CHECK(pi_futex(FUTEX_UNLOCK_PI) == 0 && word == 0);
}

static void take_pi_futex(void)
{
    thread_id = gettid();
    CHECK(pi_futex(FUTEX_LOCK_PI) == 0);
    while (!other_word)
        sleep_ms(1);
    CHECK(pi_futex(FUTEX_UNLOCK_PI) == 0);
}

TEST(unlocking_a_pi_futex_hands_it_to_the_waiter)
{
    word = gettid();
    other_word = 0;
    pthread_t thread = start_and_await(take_pi_futex);
    while (!(word & FUTEX_WAITERS))
        sleep_ms(1);
    CHECK(pi_futex(FUTEX_UNLOCK_PI) == 0);
    int owner = word & FUTEX_TID_MASK;
    other_word = 1;
    join(thread);
    CHECK(owner == thread_id);
}
