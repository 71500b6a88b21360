/* Two threads add to a counter in a loop that makes no call. With FIXED they do so atomically. */
#include <assert.h>
#include <pthread.h>

#define ROUNDS 200

#ifdef FIXED
static _Atomic int counter;
#else
static volatile int counter;
#endif

static void *count(void *unused)
{
    for (int i = 0; i < ROUNDS; i++)
        counter++;
    return unused;
}

int main(void)
{
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, count, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    assert(counter == 2 * ROUNDS);
}
