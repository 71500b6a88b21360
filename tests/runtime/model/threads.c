/* Threads interleave, wait on locks and conditions, and are joined by CLONE_CHILD_CLEARTID. */
#include "runtime/model/check.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static long order, finished;
static __thread long own;

static void *work(void *number)
{
    double share = (long)number + 0.5;
    own = (long)number;
    for (int i = 0; i < 50; i++) {
        pthread_mutex_lock(&lock);
        order = order * 31 + own;
        sched_yield();
        pthread_mutex_unlock(&lock);
        share += 1;
    }
    pthread_mutex_lock(&lock);
    finished++;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
    CHECK(share == own + 50.5);
    return number;
}

int main(void)
{
    pthread_t threads[6];
    for (long i = 0; i < 6; i++) {
        CHECK(!pthread_create(&threads[i], NULL, work, (void *)i));
        if (i == 2)
            read_input();
    }
    pthread_mutex_lock(&lock);
    while (finished < 6)
        pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
    for (long i = 0, result; i < 6; i++)
        CHECK(!pthread_join(threads[i], (void **)&result) && result == i);
    SAY("%lx\n", order);
}
