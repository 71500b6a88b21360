/* The process lives on after its first thread, and another thread can exec. */
#include "runtime/model/check.h"

static void *take_over(void *first)
{
    CHECK(!pthread_join((pthread_t)first, NULL));
    execl("/bin/sh", "sh", "-c", "echo $$; exit 0", NULL);
    abort();
}

int main(void)
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, take_over, (void *)pthread_self()));
    pthread_exit(NULL);
}
