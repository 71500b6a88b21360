/* A thread is cancelled in a blocking call, and its clean-up runs. */
#include "runtime/model/check.h"

static int cleaned, ends[2];

static void clean(void *unused)
{
    (void)unused;
    cleaned = 1;
}

static void *block(void *unused)
{
    char byte;
    pthread_cleanup_push(clean, NULL);
    CHECK(read(ends[0], &byte, 1) < 0);
    pthread_cleanup_pop(0);
    return unused;
}

int main(void)
{
    pthread_t thread;
    void *result;
    read_input();
    CHECK(!pipe(ends) && !pthread_create(&thread, NULL, block, NULL));
    usleep(20000);
    CHECK(!pthread_cancel(thread) && !pthread_join(thread, &result));
    CHECK(result == PTHREAD_CANCELED && cleaned);
    SAY("%d\n", getpid());
}
