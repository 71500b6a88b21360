/* Planted faults that lie where the recording has not been. The argument says which:
 * "thread": in a second thread. "grandchild": two forks down. "mapped": deep in a large mapped
 * file. "unrecorded": behind files, pipes and a thread that the recorded run never made. */
#include "runtime/model/check.h"

#include <poll.h>

static char input[2];

static void *crash_on_bang(void *text)
{
    if (*(char *)text == '!')
        *(volatile int *)8 = 1;
    return NULL;
}

static void *read_and_crash(void *unused)
{
    return read(0, input, 1) == 1 ? crash_on_bang(input) : unused;
}

static void unrecorded(void)
{
    int ends[2], fd;
    pthread_t thread;
    if (read(0, input, 2) != 2 || input[0] != 'N')
        return;
    CHECK((fd = open("scratch", O_RDWR | O_CREAT, 0600)) >= 0 && write(fd, input, 2) == 2);
    CHECK(pread(fd, input, 1, 1) == 1 && !pipe(ends) && write(ends[1], input, 1) == 1);
    CHECK(!sleep(3600) && poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, -1) == 1);
    CHECK(dup2(ends[0], 0) == 0 && !pthread_create(&thread, NULL, read_and_crash, NULL));
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    pthread_t thread;
    CHECK(argc == 2);
    if (!strcmp(argv[1], "thread")) {
        CHECK(!pthread_create(&thread, NULL, read_and_crash, NULL) && !pthread_join(thread, NULL));
    } else if (!strcmp(argv[1], "grandchild")) {
        if (!fork() && !fork())
            read_and_crash(NULL);
        wait(NULL);
    } else if (!strcmp(argv[1], "mapped")) {
        const uint64_t *words =
            mmap(NULL, 2 << 20, PROT_READ, MAP_PRIVATE, open("large", O_RDONLY), 0);
        if (words[200000] == 0x1122334455667788)
            crash_on_bang("!");
    } else {
        unrecorded();
    }
}
