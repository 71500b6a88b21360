/* Threads that make calls at once, the last of them on the smallest stack there is. */
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define THREADS 4

static void *work(void *unused)
{
    (void)unused;
    long same = 0;
    pid_t parent = getppid();
    for (int i = 1; i < 500; i++)
        same += getppid() == parent;
    return (void *)same;
}

int main(void)
{
    pthread_t threads[THREADS];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], i == THREADS - 1 ? &small : NULL, work, NULL);
    for (int i = 0; i < THREADS; i++) {
        void *same;
        pthread_join(threads[i], &same);
        printf("%ld\n", (long)same);
    }
}
