/* Each byte of its input changes some state that a snapshot has to put back. If any is left over
 * from an earlier run, a later one takes another path. */
#include <fcntl.h>
#include <fenv.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE 4096
#define PAGES 8
#define READ_WRITE (PROT_READ | PROT_WRITE)

static unsigned long sum;
static __thread int per_thread;
static char *old[PAGES];

static void on_signal(int number)
{
    sum += number;
}

static void deep(int depth)
{
    volatile char frame[PAGE];
    frame[depth] = depth;
    if (depth)
        deep(depth - 1);
    sum += frame[depth];
}

static void *map(void *address, size_t size, int flags)
{
    return mmap(address, size, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
}

static void act(int action, int which)
{
    char **page = &old[which % PAGES], *fresh, text[8] = "";
    int fd;
    switch (action) {
    case 0:
        fresh = calloc(which + 1, 30000);
        sum += fresh[which * 30000]++;
        free(fresh);
        break;
    case 1:
        sum += *page ? ++**page : 0;
        break;
    case 2:
        if (*page)
            munmap(*page, PAGE);
        *page = NULL;
        break;
    case 3:
        if (*page && !mprotect(*page, PAGE, PROT_READ) && which < 15)
            mprotect(*page, PAGE, READ_WRITE);
        break;
    case 4:
        if (*page)
            madvise(*page, PAGE, MADV_DONTNEED);
        break;
    case 5:
        if (*page)
            *page = which < 12 ? mremap(*page, PAGE, 2 * PAGE, MREMAP_MAYMOVE)
                               : map(*page, PAGE, MAP_FIXED);
        break;
    case 6:
        fresh = map(NULL, (which + 1) * PAGE, 0);
        sum += (unsigned long)fresh / PAGE + fresh[which * PAGE]++;
        break;
    case 7:
        fd = open("notes", O_RDWR | O_CREAT | O_APPEND, 0600);
        sum += fd + write(fd, "x", 1) + pread(fd, text, sizeof text, 0);
        break;
    case 8:
        sum += unlink("notes");
        break;
    case 9:
        if (signal(SIGUSR1, on_signal) == on_signal)
            raise(SIGUSR1);
        break;
    case 10:
        sum += fegetround() + fesetround(FE_UPWARD);
        break;
    case 11:
        deep(which * 4);
        break;
    case 12:
        fresh = sbrk(3 * PAGE);
        sum += fresh[2 * PAGE]++;
        sbrk(-3 * PAGE);
        break;
    default:
        sum += per_thread++;
    }
}

int main(void)
{
    unsigned char input[24];
    for (int i = 0; i < PAGES; i++)
        *(old[i] = map(NULL, PAGE, 0)) = i;
    long size = read(0, input, sizeof input);
    for (long i = 0; i < size; i++)
        act(input[i] % 16, input[i] / 16);
    for (int i = 0; i < PAGES; i++)
        sum = sum * 31 + (old[i] ? *old[i] : -1);
    return sum % 251;
}
