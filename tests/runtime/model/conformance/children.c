/* fork, vfork, exec and wait, and what processes share. */
#include "runtime/model/conformance/harness.h"

#include <semaphore.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define SELF "/proc/self/exe"

/* The status is that of the expression, which the child evaluates. */
#define IN_CHILD(expression)                                                                       \
    ({                                                                                             \
        pid_t pid = fork();                                                                        \
        pid ?: (_exit(expression), 0);                                                             \
    })

static int status_of(pid_t pid)
{
    int status;
    CHECK(pid > 0 && waitpid(pid, &status, 0) == pid);
    return status;
}

static bool exits_with(pid_t pid, int code)
{
    return status_of(pid) == W_EXITCODE(code, 0);
}

static bool is_default(int number)
{
    struct sigaction action;
    return !sigaction(number, NULL, &action) && action.sa_handler == SIG_DFL;
}

/* What this program does when a test has started it again. */
__attribute__((constructor)) static void act_as_new_program(int argc, char **argv)
{
    if (argc < 2 || strcmp(argv[1], "--new"))
        return;
    for (int i = 0; i < argc; i++)
        dprintf(1, "%s|", argv[i]);
    dprintf(1, "%s", getenv("WORD") ?: "");
    _exit((fcntl(50, F_GETFD) == 0) + 2 * (fcntl(51, F_GETFD) >= 0) + 4 * is_default(SIGUSR1) +
          8 * is_default(SIGUSR2) + 16 * is_blocked(SIGHUP));
}

static pid_t start(const char *path, char *const *arguments, int output)
{
    return IN_CHILD((dup2(output, 1), execve(path, arguments, (char *[]){"WORD=w", NULL}), errno));
}

static bool reads_all(int fd, const char *text)
{
    char got[2 * PATH_MAX];
    size_t size = 0;
    for (ssize_t more; (more = read(fd, got + size, sizeof got - size)) > 0;)
        size += more;
    return size == strlen(text) && !memcmp(got, text, size);
}

static void *shared_page(int fd)
{
    void *page =
        mmap(0, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | (fd < 0) * MAP_ANONYMOUS, fd, 0);
    CHECK(page != MAP_FAILED);
    return page;
}

static void new_script(const char *path, const char *text)
{
    close(new_file(path, text));
    CHECK(chmod(path, 0755) == 0);
}

TEST(a_child_has_its_own_ids_and_memory)
{
    pid_t parent = getpid();
    static volatile int value;
    value = 1;
    pid_t child = IN_CHILD((value += 4) + (getppid() == parent) + (getpid() == gettid()));
    CHECK(child != parent && exits_with(child, 7) && value == 1);
    CHECK_FAILS(wait(NULL), ECHILD);
    CHECK_FAILS(kill(child, 0), ESRCH);
}

TEST(a_pipe_ends_when_its_last_writer_exits)
{
    static char data[200000];
    struct pipe_ends ends = new_pipe(0);
    pid_t child = IN_CHILD(write(ends.writer, data, sizeof data) == sizeof data);
    close(ends.writer);
    size_t size = 0;
    for (ssize_t more; (more = read(ends.reader, data, 5000)) > 0;)
        size += more;
    CHECK(size == sizeof data && exits_with(child, 1));
}

TEST(a_socket_pair_carries_a_request_and_its_reply)
{
    int pair[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    pid_t child = IN_CHILD(reads(pair[1], "ask") && write(pair[1], "yes", 3) == 3);
    put(pair[0], "ask");
    CHECK(reads(pair[0], "yes") && exits_with(child, 1));
}

TEST(a_child_shares_the_offset_and_the_files)
{
    int fd = new_file("file", "");
    CHECK(exits_with(IN_CHILD(write(fd, "abc", 3) + mkdir("made", 0700) + chdir("made")), 3));
    CHECK(offset_of(fd) == 3 && holds("file", "abc") && S_ISDIR(lstat_of("made").st_mode));
}

TEST(shared_memory_stays_shared)
{
    volatile int *page = shared_page(-1);
    page[0] = 1;
    CHECK(exits_with(IN_CHILD(page[1] = page[0] + 1), 2) && page[1] == 2);
    munmap((void *)page, PAGE);
}

TEST(a_file_that_each_has_mapped_is_one)
{
    int fd = new_file("file", "old");
    struct pipe_ends go = new_pipe(0);
    pid_t child = IN_CHILD((read_byte(go.reader), memcpy(shared_page(fd), "new", 3), 0));
    char *page = shared_page(fd);
    put(go.writer, "x");
    CHECK(exits_with(child, 0) && !strcmp(page, "new") && holds("file", "new"));
    munmap(page, PAGE);
}

TEST(a_shared_semaphore_wakes_another_process)
{
    sem_t *both = shared_page(-1);
    CHECK(sem_init(&both[0], 1, 0) == 0 && sem_init(&both[1], 1, 0) == 0);
    pid_t child = IN_CHILD(sem_post(&both[0]) + sem_wait(&both[1]));
    CHECK(sem_wait(&both[0]) == 0 && sem_post(&both[1]) == 0 && exits_with(child, 0));
    munmap(both, PAGE);
}

TEST(a_signal_ends_a_child)
{
    pid_t first = IN_CHILD(pause()), second = IN_CHILD(pause());
    CHECK(waitpid(-1, NULL, WNOHANG) == 0);
    CHECK(kill(first, SIGTERM) == 0 && status_of(first) == SIGTERM);
    CHECK(kill(second, SIGKILL) == 0 && status_of(second) == SIGKILL);
}

TEST(sigchld_tells_how_a_child_ended)
{
    block(SIGCHLD);
    pid_t child = IN_CHILD(9);
    siginfo_t info = await_signal(SIGCHLD);
    CHECK(info.si_pid == child && info.si_code == CLD_EXITED && info.si_status == 9);
    CHECK(waitid(P_PID, child, &info, WEXITED | WNOWAIT) == 0 && info.si_status == 9);
    CHECK(exits_with(child, 9));
}

TEST(ignoring_sigchld_leaves_no_zombie)
{
    signal(SIGCHLD, SIG_IGN);
    CHECK(IN_CHILD(0) > 0);
    CHECK_FAILS(wait(NULL), ECHILD);
}

TEST(a_child_is_stopped_and_goes_on)
{
    int status;
    struct pipe_ends go = new_pipe(0);
    pid_t child = IN_CHILD(read_byte(go.reader));
    CHECK(kill(child, SIGSTOP) == 0 && waitpid(child, &status, WUNTRACED) == child);
    CHECK(WIFSTOPPED(status) && WSTOPSIG(status) == SIGSTOP);
    CHECK(kill(child, SIGCONT) == 0 && waitpid(child, &status, WCONTINUED) == child);
    put(go.writer, "x");
    CHECK(WIFCONTINUED(status) && exits_with(child, 1));
}

TEST(a_signal_reaches_a_whole_group)
{
    pid_t leader = IN_CHILD(pause()), member = IN_CHILD(pause());
    CHECK(setpgid(leader, 0) == 0 && setpgid(member, leader) == 0 && getpgid(member) == leader);
    CHECK(kill(-leader, SIGINT) == 0);
    CHECK(status_of(leader) == SIGINT && status_of(member) == SIGINT);
}

TEST(a_pidfd_tells_of_the_end_of_a_child)
{
    siginfo_t info;
    pid_t child = IN_CHILD(pause());
    int fd = syscall(SYS_pidfd_open, child, 0);
    CHECK(fd >= 0 && !events_now(fd, POLLIN));
    CHECK(syscall(SYS_pidfd_send_signal, fd, SIGTERM, NULL, 0) == 0);
    CHECK(await_events(fd, POLLIN) & POLLIN);
    CHECK(waitid(P_PIDFD, fd, &info, WEXITED) == 0 && info.si_pid == child);
    CHECK_FAILS(syscall(SYS_pidfd_send_signal, fd, SIGTERM, NULL, 0), ESRCH);
}

TEST(polling_for_a_child_lets_it_run)
{
    pid_t child = IN_CHILD(usleep(1000));
    while (waitpid(child, NULL, WNOHANG) == 0)
        sched_yield();
    CHECK_FAILS(wait(NULL), ECHILD);
}

TEST(an_orphan_goes_to_the_subreaper)
{
    int status;
    struct pipe_ends go = new_pipe(0);
    pid_t self = getpid();
    CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    CHECK(exits_with(IN_CHILD(IN_CHILD(read_byte(go.reader) + (getppid() == self)) < 0), 0));
    put(go.writer, "x");
    CHECK(wait(&status) > 0 && status == W_EXITCODE(2, 0));
    CHECK(prctl(PR_SET_CHILD_SUBREAPER, 0) == 0);
}

TEST(a_record_lock_is_not_inherited)
{
    int fd = new_file("file", "abc");
    struct flock lock = {.l_type = F_WRLCK};
    CHECK(fcntl(fd, F_SETLK, &lock) == 0);
    pid_t child = IN_CHILD(fcntl(fd, F_SETLK, &lock) < 0 && !fcntl(fd, F_GETLK, &lock) &&
                           lock.l_pid == getppid());
    CHECK(exits_with(child, 1));
}

TEST(proc_self_is_the_child)
{
    char number[16];
    CHECK(
        exits_with(IN_CHILD((sprintf(number, "%d", getpid()), dup2(1, 40),
                             links_to("/proc/self", number) && !access("/proc/self/fd/40", F_OK))),
                   1));
}

TEST(a_vfork_child_writes_to_its_parent_and_has_its_own_handlers)
{
    static volatile int value;
    value = 0;
    catch_signal(SIGUSR1, 0);
    pid_t child = vfork();
    if (!child)
        value = 1, signal(SIGUSR1, SIG_DFL), _exit(3);
    CHECK(value == 1 && exits_with(child, 3) && !is_default(SIGUSR1));
}

TEST(exec_keeps_what_it_should)
{
    struct pipe_ends ends = new_pipe(O_CLOEXEC);
    CHECK(dup3(ends.reader, 50, 0) == 50 && dup3(ends.reader, 51, O_CLOEXEC) == 51);
    catch_signal(SIGUSR1, 0), signal(SIGUSR2, SIG_IGN), block(SIGHUP);
    pid_t child = start(SELF, (char *[]){"name", "--new", "", "a b", NULL}, ends.writer);
    close(ends.writer);
    CHECK(reads_all(ends.reader, "name|--new||a b|w") && exits_with(child, 1 + 4 + 16));
}

TEST(a_script_is_given_to_its_interpreter)
{
    struct pipe_ends ends = new_pipe(0);
    char self[PATH_MAX] = "", text[PATH_MAX + 32];
    CHECK(readlink(SELF, self, sizeof self - 1) > 0);
    sprintf(text, "#! %s --new \n", self);
    new_script("script", text);
    pid_t child = start("./script", (char *[]){"lost", "kept", NULL}, ends.writer);
    close(ends.writer);
    sprintf(text, "%s|--new|./script|kept|w", self);
    CHECK(reads_all(ends.reader, text) && exits_with(child, 4 + 8));
}

TEST(exec_fails_as_it_should)
{
    char *const arguments[] = {"name", NULL};
    close(new_file("plain", "#!" SELF));
    new_script("text", "words\n"), new_script("orphan", "#!missing\n");
    CHECK_FAILS(execv("missing", arguments), ENOENT);
    CHECK_FAILS(execv("plain", arguments), EACCES);
    CHECK_FAILS(execv("text", arguments), ENOEXEC);
    CHECK_FAILS(execv("orphan", arguments), ENOENT);
    CHECK_FAILS(execv(SELF, bad_address), EFAULT);
}

TEST(posix_spawn_starts_a_program_or_says_why_not)
{
    pid_t child;
    posix_spawn_file_actions_t actions;
    struct pipe_ends ends = new_pipe(O_CLOEXEC);
    char *const arguments[] = {"name", "--new", NULL};
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends.writer, 1);
    CHECK(posix_spawn(&child, "missing", NULL, NULL, arguments, NULL) == ENOENT);
    CHECK(posix_spawn(&child, SELF, &actions, NULL, arguments, NULL) == 0);
    posix_spawn_file_actions_destroy(&actions);
    close(ends.writer);
    CHECK(reads_all(ends.reader, "name|--new|") && exits_with(child, 4 + 8));
}

static void fork_and_wait(void)
{
    CHECK(exits_with(IN_CHILD(getpid() == gettid()), 1));
}

TEST(a_thread_forks)
{
    join(start_thread(fork_and_wait));
}
