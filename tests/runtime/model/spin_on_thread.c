/* A thread spins, counting, until another sets a flag. */
#include "runtime/model/check.h"

static volatile int flag;

static void *set(void *unused)
{
    usleep(5000);
    flag = 1;
    return unused;
}

int main(void)
{
    static long in_memory;
    pthread_t thread;
    double turns = 0;
    read_input();
    CHECK(!pthread_create(&thread, NULL, set, NULL));
    for (; !flag; turns++)
        __atomic_add_fetch(&in_memory, 1, __ATOMIC_RELAXED);
    CHECK(!pthread_join(thread, NULL) && turns == in_memory);
    SAY("%ld\n", in_memory);
}
