/* A check and a use are each under the lock, but not under one hold of it, unless FIXED. */
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

#ifdef SPIN
static pthread_spinlock_t lock;
#define START(lock) pthread_spin_init(lock, PTHREAD_PROCESS_PRIVATE)
#define LOCK pthread_spin_lock
#define UNLOCK pthread_spin_unlock
#else
static pthread_mutex_t lock;
#define START(lock) pthread_mutex_init(lock, NULL)
#define LOCK pthread_mutex_lock
#define UNLOCK pthread_mutex_unlock
#endif

static int *volatile item;

static void *use(void *unused)
{
    for (int i = 0; i < 20; i++) {
        LOCK(&lock);
        bool has_item = item;
#ifndef FIXED
        UNLOCK(&lock);
        LOCK(&lock);
#endif
        if (has_item)
            ++*item;
        UNLOCK(&lock);
    }
    return unused;
}

static void *drop(void *unused)
{
    LOCK(&lock);
    free(item);
    item = NULL;
    UNLOCK(&lock);
    return unused;
}

int main(void)
{
    pthread_t user, dropper;
    START(&lock);
    item = calloc(1, sizeof *item);
    pthread_create(&user, NULL, use, NULL);
    pthread_create(&dropper, NULL, drop, NULL);
    pthread_join(user, NULL);
    pthread_join(dropper, NULL);
}
