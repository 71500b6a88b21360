/* The lost update is inside one instruction. With FIXED that has a lock prefix. */
#include <assert.h>
#include <pthread.h>

#ifdef FIXED
#define LOCK "lock "
#else
#define LOCK ""
#endif

static long references;

static void *take(void *unused)
{
    __asm__ volatile(LOCK "addq $1, %0" : "+m"(references));
    return unused;
}

int main(void)
{
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, take, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    assert(references == 2);
}
