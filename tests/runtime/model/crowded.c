/* Many threads, children and descriptors at once. */
#include "runtime/model/check.h"

#define THREADS 1000
#define CHILDREN 300
#define DESCRIPTORS 900

static pthread_barrier_t all_there;

static void *meet(void *number)
{
    pthread_barrier_wait(&all_there);
    return number;
}

int main(void)
{
    static pthread_t threads[THREADS];
    pthread_attr_t small;
    void *result;
    for (int i = 0; i < CHILDREN; i++)
        if (!fork())
            _exit(1);
    for (int i = 0, status; i < CHILDREN; i++)
        CHECK(wait(&status) > 0 && WEXITSTATUS(status) == 1);
    CHECK(!pthread_attr_init(&small) && !pthread_attr_setstacksize(&small, 1 << 16));
    CHECK(!pthread_barrier_init(&all_there, NULL, THREADS + 1));
    for (long i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&threads[i], &small, meet, (void *)i));
    read_input();
    for (int i = 0; i < DESCRIPTORS; i++)
        CHECK(dup(1) > 0);
    meet(NULL);
    for (long i = 0; i < THREADS; i++)
        CHECK(!pthread_join(threads[i], &result) && result == (void *)i);
    SAY("%d\n", getpid());
}
