/* A robust lock reports its owner's death, and a priority-inheriting lock is handed over. */
#include "runtime/model/check.h"

static pthread_mutex_t robust, inheriting;

static void *abandon(void *unused)
{
    CHECK(!pthread_mutex_lock(&robust));
    CHECK(!pthread_mutex_lock(&inheriting) && !pthread_mutex_unlock(&inheriting));
    return unused;
}

int main(void)
{
    pthread_mutexattr_t first, second;
    pthread_t thread;
    read_input();
    CHECK(!pthread_mutexattr_init(&first) &&
          !pthread_mutexattr_setrobust(&first, PTHREAD_MUTEX_ROBUST));
    CHECK(!pthread_mutexattr_init(&second) &&
          !pthread_mutexattr_setprotocol(&second, PTHREAD_PRIO_INHERIT));
    CHECK(!pthread_mutex_init(&robust, &first) && !pthread_mutex_init(&inheriting, &second));
    CHECK(!pthread_mutex_lock(&inheriting) && !pthread_create(&thread, NULL, abandon, NULL));
    usleep(20000);
    CHECK(!pthread_mutex_unlock(&inheriting) && !pthread_join(thread, NULL));
    CHECK(pthread_mutex_lock(&robust) == EOWNERDEAD);
    SAY("%d\n", getpid());
}
