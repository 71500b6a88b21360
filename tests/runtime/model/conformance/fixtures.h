/* The files, signals, clocks and threads that tests of several areas set up. Part of harness.h. */
#pragma once

static inline int must_open(const char *path, int flags)
{
    int fd = open(path, flags, 0644);
    CHECK(fd >= 0);
    return fd;
}

static inline void put(int fd, const char *text)
{
    CHECK(write(fd, text, strlen(text)) == (ssize_t)strlen(text));
}

/* Whether one read gives exactly this text. */
static inline bool reads(int fd, const char *text)
{
    char buffer[256];
    ssize_t size = read(fd, buffer, sizeof buffer);
    return size == (ssize_t)strlen(text) && !memcmp(buffer, text, size);
}

static inline ssize_t read_byte(int fd)
{
    char byte;
    return read(fd, &byte, 1);
}

/* Returns a descriptor for reading and writing, at offset 0. */
static inline int new_file(const char *path, const char *text)
{
    int fd = must_open(path, O_RDWR | O_CREAT | O_EXCL);
    CHECK(pwrite(fd, text, strlen(text), 0) == (ssize_t)strlen(text));
    return fd;
}

static inline void new_directory(const char *path)
{
    CHECK(mkdir(path, 0755) == 0);
}

static inline void new_symlink(const char *target, const char *path)
{
    CHECK(symlink(target, path) == 0);
}

struct pipe_ends {
    int reader, writer;
};

static inline struct pipe_ends new_pipe(int flags)
{
    int ends[2];
    CHECK(pipe2(ends, flags) == 0);
    return (struct pipe_ends){ends[0], ends[1]};
}

/* Writes to a non-blocking descriptor until it is full, and returns how much it took. */
static inline long fill(int fd)
{
    static const char block[PAGE];
    long total = 0;
    for (ssize_t size; (size = write(fd, block, sizeof block)) > 0;)
        total += size;
    CHECK(errno == EAGAIN);
    return total;
}

static inline bool holds(const char *path, const char *text)
{
    int fd = must_open(path, O_RDONLY);
    bool same = reads(fd, text);
    close(fd);
    return same;
}

static inline bool links_to(const char *path, const char *target)
{
    char buffer[PATH_MAX];
    ssize_t size = readlink(path, buffer, sizeof buffer);
    return size == (ssize_t)strlen(target) && !memcmp(buffer, target, size);
}

/* The result lasts until the next call. */
static inline const char *absolute(const char *name)
{
    static char path[PATH_MAX + NAME_MAX];
    CHECK(getcwd(path, PATH_MAX));
    return strcat(strcat(path, "/"), name);
}

static inline struct stat lstat_of(const char *path)
{
    struct stat status;
    CHECK(lstat(path, &status) == 0);
    return status;
}

static inline struct stat fstat_of(int fd)
{
    struct stat status;
    CHECK(fstat(fd, &status) == 0);
    return status;
}

static inline off_t offset_of(int fd)
{
    return lseek(fd, 0, SEEK_CUR);
}

static inline int unread_bytes(int fd)
{
    int count;
    CHECK(ioctl(fd, FIONREAD, &count) == 0);
    return count;
}

static inline int events_now(int fd, short events)
{
    struct pollfd entry = {.fd = fd, .events = events};
    CHECK(poll(&entry, 1, 0) >= 0);
    return entry.revents;
}

static inline int await_events(int fd, short events)
{
    struct pollfd entry = {.fd = fd, .events = events};
    CHECK(poll(&entry, 1, PATIENCE_MS) == 1);
    return entry.revents;
}

static inline int socket_option(int fd, int level, int name)
{
    int value;
    socklen_t size = sizeof value;
    CHECK(getsockopt(fd, level, name, &value, &size) == 0 && size == sizeof value);
    return value;
}

static inline void set_socket_option(int fd, int level, int name, int value)
{
    CHECK(setsockopt(fd, level, name, &value, sizeof value) == 0);
}

static inline void set_soft_limit(int which, rlim_t value)
{
    struct rlimit limit;
    CHECK(getrlimit(which, &limit) == 0);
    limit.rlim_cur = value;
    CHECK(setrlimit(which, &limit) == 0);
}

/* Root becomes nobody, who gets the test's directory. The harness undoes it. */
static inline void drop_privileges(void)
{
    if (geteuid() == 0)
        CHECK(chown(".", NOBODY, NOBODY) == 0 && setegid(NOBODY) == 0 && seteuid(NOBODY) == 0);
}

static inline void count_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    harness.last_signal = *info;
    harness.caught[number]++;
}

static inline void catch_signal(int number, int flags)
{
    struct sigaction action = {.sa_sigaction = count_signal, .sa_flags = SA_SIGINFO | flags};
    CHECK(sigaction(number, &action, NULL) == 0);
}

static inline int caught(int number)
{
    return harness.caught[number];
}

/* The result lasts until the thread's next call. Signal 0 gives the empty set. */
static inline const sigset_t *only(int number)
{
    static __thread sigset_t set;
    sigemptyset(&set);
    if (number)
        sigaddset(&set, number);
    return &set;
}

static inline void block(int number)
{
    CHECK(sigprocmask(SIG_BLOCK, only(number), NULL) == 0);
}

static inline void unblock(int number)
{
    CHECK(sigprocmask(SIG_UNBLOCK, only(number), NULL) == 0);
}

static inline bool is_blocked(int number)
{
    sigset_t set;
    return sigprocmask(SIG_BLOCK, NULL, &set) == 0 && sigismember(&set, number);
}

static inline bool is_pending(int number)
{
    sigset_t set;
    return sigpending(&set) == 0 && sigismember(&set, number);
}

/* Takes a blocked signal, and waits for it if need be. */
static inline siginfo_t await_signal(int number)
{
    siginfo_t info;
    CHECK(sigtimedwait(only(number), &info, &(struct timespec){PATIENCE_MS / 1000, 0}) == number);
    return info;
}

/* SIGALRM repeats, so one comes during the next call however late that starts. */
static inline void keep_interrupting(int flags)
{
    catch_signal(SIGALRM, flags);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL) == 0);
}

/* The harness deletes it. */
static inline timer_t new_timer(clockid_t clock, struct sigevent *event)
{
    timer_t timer;
    CHECK(harness.timer_count < COUNT(harness.timers) && timer_create(clock, event, &timer) == 0);
    return harness.timers[harness.timer_count++] = timer;
}

static inline int64_t nanoseconds(struct timespec time)
{
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

static inline struct timespec timespec_of(int64_t time)
{
    return (struct timespec){time / 1000000000, time % 1000000000};
}

static inline int64_t now(clockid_t clock)
{
    struct timespec time;
    CHECK(clock_gettime(clock, &time) == 0);
    return nanoseconds(time);
}

static inline int64_t ms_since(int64_t monotonic_start)
{
    return (now(CLOCK_MONOTONIC) - monotonic_start) / MILLISECOND;
}

static inline void sleep_ms(int count)
{
    struct timespec left = timespec_of((int64_t)count * MILLISECOND);
    while (nanosleep(&left, &left) != 0)
        CHECK(errno == EINTR);
}

static inline void *run_thread(void *function)
{
    if (!setjmp(on_failure))
        ((void (*)(void))function)();
    return NULL;
}

/* A CHECK that fails in the thread ends the thread and fails the test. */
static inline pthread_t start_thread(void (*function)(void))
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, run_thread, function) == 0);
    return thread;
}

static inline void join(pthread_t thread)
{
    CHECK(pthread_join(thread, NULL) == 0);
}

static inline void *write_after_a_pause(void *fd)
{
    usleep(5000);
    write((intptr_t)fd, "late", 4);
    return NULL;
}

/* Another thread writes "late" to the descriptor in a few milliseconds. */
static inline pthread_t write_later(int fd)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, write_after_a_pause, (void *)(intptr_t)fd) == 0);
    return thread;
}
