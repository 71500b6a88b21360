/* A thread's epoll_wait gives an event for a pipe that another thread removes meanwhile. */
#include <sys/epoll.h>

#include "check.h"

static int epoll;

static void *wait_for_event(void *unused)
{
    SAY("%d\n", epoll_wait(epoll, &(struct epoll_event){0}, 1, 100));
    return unused;
}

int main(void)
{
    int ends[2];
    read_input();
    CHECK((epoll = epoll_create1(0)) >= 0 && !pipe(ends) && write(ends[1], "x", 1) == 1);
    for (int round = 0; round < 5; round++) {
        pthread_t thread;
        CHECK(!pthread_create(&thread, NULL, wait_for_event, NULL));
        usleep(10000);
        CHECK(!epoll_ctl(epoll, EPOLL_CTL_ADD, ends[0], &(struct epoll_event){.events = EPOLLIN}));
        for (volatile int spin = 0; spin < 1000000; spin++)
            ;
        CHECK(!epoll_ctl(epoll, EPOLL_CTL_DEL, ends[0], NULL) && !pthread_join(thread, NULL));
    }
}
