/* A process reads its input while a partner, which it has started earlier, works on shared memory.
 * All of its checks hold natively for any input. A second argument gives it a fault. */
#include "runtime/model/check.h"

#include <sched.h>
#include <semaphore.h>
#include <sys/sem.h>

static struct {
    volatile int question, answer, spinlock;
    sem_t asked, answered;
    char gap[8192];
    volatile int far; /* in a page that the recorded parent never touches */
} *shared;
static int down[2], up[2], set;
static const char *way, *fault;

static int by(const char *name)
{
    return !strcmp(way, name);
}

static void partner(void)
{
    char question = 0;
    shared->far = 7;
    CHECK(!sem_post(&shared->answered));
    CHECK(by("pipe") ? read(down[0], &question, 1) == 1 : !sem_wait(&shared->asked));
    if (!strcmp(fault, "partner") && shared->question == 'X')
        *(volatile int *)NULL = 0;
    shared->answer = 1000 + (question ?: shared->question);
    shared->spinlock = 0;
    CHECK(!sem_post(&shared->answered) && !semop(set, &(struct sembuf){0, 1, 0}, 1));
    CHECK(write(up[1], "!", 1) == 1 && (!by("signal") || !kill(getppid(), SIGUSR1)));
    _exit(0);
}

static void await_answer(pid_t child, const sigset_t *signals)
{
    struct timespec deadline = {time(NULL) + 30, 0};
    if (by("semaphore"))
        CHECK(!sem_wait(&shared->answered));
    if (by("timed"))
        CHECK(!sem_timedwait(&shared->answered, &deadline));
    if (by("system_v"))
        CHECK(!semop(set, &(struct sembuf){0, -1, 0}, 1));
    if (by("pipe"))
        CHECK(read(up[0], &(char){0}, 1) == 1);
    if (by("exit"))
        CHECK(status_of(child) == 0);
    if (by("signal"))
        CHECK(sigwaitinfo(signals, &(siginfo_t){0}) == SIGUSR1);
    while (by("spin") && shared->spinlock)
        continue;
    /* As PostgreSQL gives up on a stuck spinlock. */
    for (int tries = 0; by("backoff") && shared->spinlock; usleep(10000))
        CHECK(++tries < 1000);
    for (int tries = 0; by("yield") && shared->spinlock; sched_yield())
        CHECK(++tries < 1000000);
}

int main(int count, char **words)
{
    sigset_t signals;
    char input[16] = {0};
    way = words[1], fault = count > 2 ? words[2] : "";
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    shared->spinlock = 1;
    set = semget(IPC_PRIVATE, 1, 0600);
    CHECK(!sem_init(&shared->asked, 1, 0) && !sem_init(&shared->answered, 1, 0));
    sigemptyset(&signals), sigaddset(&signals, SIGUSR1);
    CHECK(!pipe(down) && !pipe(up) && !sigprocmask(SIG_BLOCK, &signals, NULL));
    pid_t child = fork();
    if (!child)
        partner();
    CHECK(!sem_wait(&shared->answered) && read(0, input, sizeof input) >= 0);
    CHECK(input[1] == 'b' || shared->far == 7);
    if (by("pipe"))
        CHECK(write(down[1], input, 1) == 1);
    else
        shared->question = input[0], sem_post(&shared->asked);
    await_answer(child, &signals);
    CHECK(shared->answer == 1000 + input[0]);
    SAY("answered\n");
    if (!strcmp(fault, "crashes") && input[1] == 'C')
        *(volatile int *)NULL = 0;
    while (!strcmp(fault, "hangs") && *(volatile char *)&input[1] != 'b')
        continue;
    CHECK(by("exit") || status_of(child) == 0);
    semctl(set, 0, IPC_RMID);
}
