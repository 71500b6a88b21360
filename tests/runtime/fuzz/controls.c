/* Fault-free: whatever its inputs hold, it asserts only what every kernel guarantees. The argument
 * says about what. */
#include "runtime/model/check.h"

#include <arpa/inet.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/timerfd.h>

static unsigned char data[1 << 16], other[1 << 16];

static void files(void)
{
    struct stat status;
    int fd = open("input", O_RDONLY);
    CHECK(fd >= 0 && !fstat(fd, &status));
    long size = read(fd, data, sizeof data), middle = size ? data[0] % size : 0;
    CHECK(size == status.st_size && !read(fd, other, 1) && lseek(fd, 0, SEEK_END) == size);
    CHECK(pread(fd, other, sizeof other, middle) == size - middle);
    CHECK(!memcmp(other, data + middle, size - middle));
    if (size > 1 && data[1] == 'M') {
        unsigned char *mapped = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
        CHECK(!memcmp(mapped, data, size) && (size % 4096 == 0 || !mapped[size]));
    } else if (size > 1 && data[1] % 2) {
        int copy = open("copy", O_RDWR | O_CREAT | O_TRUNC, 0600);
        CHECK(write(copy, data, size) == size && !ftruncate(copy, middle));
        CHECK(!rename("copy", "input") && !stat("input", &status) && status.st_size == middle);
        CHECK(pread(copy, other, size, 0) == middle && !memcmp(other, data, middle));
        CHECK(!fstat(fd, &status) && status.st_size == size && !status.st_nlink);
    }
}

struct peer {
    int fd;
    struct peer *itself;
};

static void watch(int epoll, int fd)
{
    /* How much was allocated before depends on the input, so no recorded pointer is right. */
    struct peer *peer = malloc(sizeof *peer + data[0]);
    *peer = (struct peer){fd, peer};
    CHECK(!epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.ptr = peer}}));
}

static void sockets(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0), epoll = epoll_create1(0), waiting;
    CHECK(!bind(listener, (void *)&address, size) && !listen(listener, 4));
    CHECK(!getsockname(listener, (void *)&address, &size));
    SAY("%d\n", ntohs(address.sin_port));
    watch(epoll, listener);
    for (int closed = 0; closed < 2;) {
        struct epoll_event event;
        CHECK(epoll_wait(epoll, &event, 1, -1) == 1);
        struct peer *peer = event.data.ptr;
        CHECK(peer->itself == peer && poll(&(struct pollfd){peer->fd, POLLIN, 0}, 1, 0) == 1);
        if (peer->fd == listener) {
            watch(epoll, accept4(listener, NULL, NULL, SOCK_NONBLOCK));
            continue;
        }
        CHECK(!ioctl(peer->fd, FIONREAD, &waiting));
        long wanted = 16 + data[1], peeked = recv(peer->fd, other, wanted, MSG_PEEK);
        long got = read(peer->fd, data, wanted);
        CHECK(peeked >= 0 && got >= peeked && got <= wanted && !memcmp(other, data, peeked));
        CHECK(got >= (waiting < wanted ? waiting : wanted));
        if (got)
            send(peer->fd, "OK\n", 3, MSG_NOSIGNAL);
        else
            closed++, close(peer->fd), free(peer);
    }
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static volatile int turn, signals;

static void *take_turn(void *event)
{
    pthread_mutex_lock(&lock);
    while (!turn)
        pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
    CHECK(!eventfd_write((long)event, 1 + data[1]));
    return event;
}

static void count_signal(int number)
{
    signals += number;
}

static long microseconds(void)
{
    struct timespec now;
    CHECK(!clock_gettime(CLOCK_MONOTONIC, &now));
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* The recorded run takes none of these branches. */
static void waiting(void)
{
    pthread_t thread;
    void *result;
    uint64_t count;
    long event = eventfd(0, 0), timer = timerfd_create(CLOCK_MONOTONIC, 0);
    CHECK(!pthread_create(&thread, NULL, take_turn, (void *)event) && read(0, data, 2) >= 0);
    long start = microseconds(), delay = 1 + data[1] * 1000;
    if (data[0] & 1)
        CHECK(!usleep(delay) && microseconds() >= start + delay);
    if (data[0] & 2) {
        CHECK(!timerfd_settime(timer, 0, &(struct itimerspec){{0}, {0, delay * 1000}}, NULL));
        CHECK(read(timer, &count, 8) == 8 && count == 1 && microseconds() >= start + delay);
    }
    if (data[0] & 4) {
        on(SIGUSR1, count_signal, 0);
        CHECK(!raise(SIGUSR1) && signals == SIGUSR1);
    }
    if (data[0] & 8)
        CHECK(getrandom(other, data[1], 0) == data[1]);
    CHECK(poll(&(struct pollfd){event, POLLIN, 0}, 1, data[0] & 16) == 0);
    pthread_mutex_lock(&lock);
    turn = 1;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
    CHECK(!eventfd_read(event, &count) && count == 1U + data[1]);
    CHECK(!pthread_join(thread, &result) && result == (void *)event);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    (!strcmp(argv[1], "files") ? files : !strcmp(argv[1], "sockets") ? sockets : waiting)();
}
