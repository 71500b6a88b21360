/* Processes that work on shared memory, in the way that the argument names. They print what they
 * see of each other, which depends on timing, so only a faithful replay gives the same output. */
#include "runtime/model/check.h"

#include <sched.h>
#include <semaphore.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/uio.h>

#define WORKERS 3
#define ROUNDS 200
#define PAGE 4096UL

static struct shared {
    volatile uint64_t hash, count;
    volatile int flag, spinlock;
    pthread_mutex_t mutex;
    sem_t semaphore;
    char text[64];
} *shared;
static int semaphores;

static void *map(size_t size, int fd)
{
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

static pid_t start(void (*function)(void))
{
    pid_t child = fork();
    if (!child)
        function(), _exit(0);
    return child;
}

static void in_workers(void (*function)(void))
{
    pid_t children[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        children[i] = start(function);
    for (int i = 0; i < WORKERS; i++)
        CHECK(status_of(children[i]) == 0);
    SAY("%lu %lx\n", shared->count, shared->hash);
}

static void mix(void)
{
    uint64_t count = shared->count, hash = shared->hash * 31 + getpid();
    sched_yield();
    shared->count = count + 1, shared->hash = hash;
    if (count % 50 == 0)
        SAY("%lx\n", hash);
}

static void race(void)
{
    for (int i = 0; i < ROUNDS; i++)
        mix();
}

static void lock_all(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        CHECK(!pthread_mutex_lock(&shared->mutex));
        mix();
        CHECK(!pthread_mutex_unlock(&shared->mutex) && !sem_wait(&shared->semaphore));
        SAY("%s", shared->hash % 16 ? "" : ".");
        CHECK(!sem_post(&shared->semaphore));
    }
}

static void make_mutex(int protocol)
{
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    pthread_mutexattr_setprotocol(&kind, protocol);
    CHECK(!pthread_mutex_init(&shared->mutex, &kind) && !sem_init(&shared->semaphore, 1, 1));
}

static void racing(void)
{
    in_workers(race);
}

static void locks(void)
{
    make_mutex(PTHREAD_PRIO_NONE);
    in_workers(lock_all);
    CHECK(shared->count == WORKERS * ROUNDS);
}

static void priority_locks(void)
{
    make_mutex(PTHREAD_PRIO_INHERIT);
    in_workers(lock_all);
    CHECK(shared->count == WORKERS * ROUNDS);
}

static void spin(void)
{
    for (int i = 0; i < 3; i++) {
        uint64_t turns = 0;
        while (__sync_lock_test_and_set(&shared->spinlock, 1))
            turns++;
        mix();
        shared->hash += turns;
        __sync_lock_release(&shared->spinlock);
    }
}

static void spinlocks(void)
{
    in_workers(spin);
    CHECK(shared->count == WORKERS * 3);
}

static void *race_in_thread(void *unused)
{
    return race(), unused;
}

static void race_with_thread(void)
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, race_in_thread, NULL));
    race();
    pthread_join(thread, NULL);
}

static void threads(void)
{
    in_workers(race_with_thread);
}

static void use_system_v(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        CHECK(!semop(semaphores, &(struct sembuf){0, -1, SEM_UNDO}, 1));
        mix();
        CHECK(!semop(semaphores, &(struct sembuf){0, 1, SEM_UNDO}, 1));
    }
}

static void system_v(void)
{
    int segment = shmget(0x45000000 + getpid(), PAGE, IPC_CREAT | IPC_EXCL | 0600);
    shared = shmat(segment, NULL, 0);
    semaphores = semget(IPC_PRIVATE, 1, 0600);
    CHECK(!shmctl(segment, IPC_RMID, NULL) && !semctl(semaphores, 0, SETVAL, 1));
    in_workers(use_system_v);
    CHECK(!semctl(semaphores, 0, IPC_RMID) && shared->count == WORKERS * ROUNDS);
}

/* Each maps the file by itself, at an offset. */
static void named(void)
{
    int fd = open("segment", O_RDWR | O_CREAT, 0600);
    CHECK(!ftruncate(fd, 2 * PAGE));
    shared = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, PAGE);
    race();
}

static void watch_named(void)
{
    shared = mmap(NULL, 2 * PAGE, PROT_READ, MAP_SHARED, open("segment", O_RDONLY), 0) + PAGE;
    for (int i = 0; i < ROUNDS; i++)
        SAY("%lx ", shared->hash % 16), sched_yield();
}

static void exec_named(void)
{
    execl("/proc/self/exe", "sharers", "named", NULL);
}

static void programs(void)
{
    named();
    pid_t watcher = start(watch_named);
    in_workers(exec_named);
    CHECK(status_of(watcher) == 0);
}

/* The kernel is the one that stores, and the reader clears the buffer while the writer waits. */
static void kernel_stores(void)
{
    int ends[2];
    CHECK(!pipe(ends));
    pid_t child = fork();
    for (int i = 0; i < 20 && !child; i++) {
        struct iovec vector = {shared->text, 4};
        CHECK((i % 2 ? read(ends[0], shared->text, 4) : readv(ends[0], &vector, 1)) == 4);
        shared->flag = 1;
    }
    if (!child)
        _exit(0);
    for (int i = 0; i < 20; i++) {
        usleep(500);
        shared->text[0] = shared->flag = 0;
        CHECK(write(ends[1], "same", 4) == 4);
        while (!shared->flag)
            sched_yield();
        SAY("[%s]", shared->text);
    }
    CHECK(status_of(child) == 0);
}

/* More dirty pages than the kernel allows mappings. */
static void large(void)
{
    size_t size = 300 << 20;
    char *memory = map(size, -1);
    shared->count = getpid();
    pid_t child = fork();
    for (size_t at = 0; at < size && !child; at += 2 * PAGE)
        memory[at] = (at / PAGE + shared->count) | 1;
    if (!child)
        _exit(0);
    CHECK(status_of(child) == 0);
    for (size_t at = 0; at < size; at += 2 * PAGE)
        shared->hash += memory[at];
    SAY("%lx\n", shared->hash);
}

static void remapping(void)
{
    char *memory = map(4 * PAGE, -1);
    pid_t child = fork();
    if (!child) {
        memory[0] = 'a';
        CHECK(!munmap(memory, PAGE) && !mprotect(memory + PAGE, PAGE, PROT_NONE));
        CHECK(!mprotect(memory + PAGE, PAGE, PROT_READ | PROT_WRITE));
        memory[PAGE] = 'b';
        char *moved = mremap(memory + 2 * PAGE, 2 * PAGE, 2 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED,
                             map(2 * PAGE, -1));
        moved[PAGE] = 'c';
        _exit(0);
    }
    CHECK(!mprotect(memory, PAGE, PROT_READ) && status_of(child) == 0);
    if (!(child = vfork()))
        memory[2 * PAGE] = 'd', _exit(0);
    SAY("%c%c%c%c\n", memory[0], memory[PAGE], memory[3 * PAGE], memory[2 * PAGE]);
    CHECK(memory[0] == 'a' && memory[PAGE] == 'b' && memory[3 * PAGE] == 'c');
}

/* The timer's signal has no handler, so it kills the process in the middle of its turn. */
static void count_until_killed(void)
{
    CHECK(!setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 4000}, NULL));
    for (;;)
        shared->count++;
}

static void exit_with_mutex(void)
{
    CHECK(!pthread_mutex_lock(&shared->mutex));
}

static void stop(void)
{
    shared->hash = getpid();
    CHECK(!pthread_mutex_lock(&shared->mutex));
    raise(SIGSTOP);
}

static void deaths(void)
{
    CHECK(status_of(start(count_until_killed)) == 128 + SIGVTALRM);
    make_mutex(PTHREAD_PRIO_NONE);
    CHECK(status_of(start(exit_with_mutex)) == 0);
    CHECK(pthread_mutex_lock(&shared->mutex) == EOWNERDEAD);
    for (int number = SIGKILL; number <= SIGUSR1; number++) {
        CHECK(!pthread_mutex_consistent(&shared->mutex) && !pthread_mutex_unlock(&shared->mutex));
        pid_t child = start(stop);
        CHECK(waitpid(child, NULL, WUNTRACED) == child && !kill(child, number));
        CHECK(number == SIGKILL || (!kill(child, SIGCONT) && status_of(child) == 128 + number));
        CHECK(pthread_mutex_lock(&shared->mutex) == EOWNERDEAD);
    }
    SAY("%lu %lu\n", shared->count, shared->hash);
}

int main(int count, char **words)
{
#define WAY(name)                                                                                  \
    {                                                                                              \
        #name, name                                                                                \
    }
    const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {WAY(racing),  WAY(locks),         WAY(priority_locks), WAY(spinlocks),
                WAY(threads), WAY(system_v),      WAY(named),          WAY(programs),
                WAY(large),   WAY(kernel_stores), WAY(remapping),      WAY(deaths)};
    shared = map(sizeof *shared, -1);
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        if (count == 2 && !strcmp(words[1], ways[i].name))
            return ways[i].run(), 0;
    return 2;
}
