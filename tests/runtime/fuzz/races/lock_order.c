/* Two threads take two locks in opposite orders, unless FIXED. The second starts late, so that no
 * ordinary run deadlocks. With RWLOCK the locks are of that kind. */
#include <pthread.h>
#include <unistd.h>

#ifdef RWLOCK
static pthread_rwlock_t locks[2] = {PTHREAD_RWLOCK_INITIALIZER, PTHREAD_RWLOCK_INITIALIZER};
#define TAKE_FIRST pthread_rwlock_rdlock
#define TAKE_SECOND pthread_rwlock_wrlock
#define RELEASE pthread_rwlock_unlock
#else
static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
#define TAKE_FIRST pthread_mutex_lock
#define TAKE_SECOND pthread_mutex_lock
#define RELEASE pthread_mutex_unlock
#endif

static void transfer(int from, int to)
{
#ifdef FIXED
    from = 0, to = 1;
#endif
    TAKE_FIRST(&locks[from]);
    TAKE_SECOND(&locks[to]);
    RELEASE(&locks[to]);
    RELEASE(&locks[from]);
}

static void *pay(void *unused)
{
    transfer(0, 1);
    return unused;
}

static void *refund(void *unused)
{
    usleep(100000);
    transfer(1, 0);
    return unused;
}

int main(void)
{
    pthread_t payer, refunder;
    pthread_create(&payer, NULL, pay, NULL);
    pthread_create(&refunder, NULL, refund, NULL);
    pthread_join(payer, NULL);
    pthread_join(refunder, NULL);
}
