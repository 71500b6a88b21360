/* Each byte of its input maps, protects, discards or unmaps memory, or starts threads. Whatever a
 * restore leaves over from an earlier run changes the path of a later one. */
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE 4096
#define PIECES 16
#define PIECE (40 * PAGE)
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

static unsigned long sum;
static char *filled, *reserved, *of_file, *fresh;
static sigjmp_buf on_fault;

static void recover(int number, siginfo_t *info, void *context)
{
    (void)context;
    sum += number + info->si_code;
    siglongjmp(on_fault, 1);
}

static void *use_stack(void *depth)
{
    volatile char frame[(size_t)depth * PAGE + 1];
    static __thread int calls;
    frame[0] = ++calls;
    sum += frame[0];
    return NULL;
}

static void start_threads(int count)
{
    pthread_t threads[PIECES];
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, use_stack, (void *)i);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void act(int action, int which)
{
    char *areas[] = {filled, reserved, of_file, fresh ?: filled};
    volatile char *piece = areas[which % 4] + which / 4 * PIECE;
    void *start = (void *)piece;
    switch (action) {
    case 0:
    case 1:
        sum += piece[action * 9 * PAGE]++;
        break;
    case 2:
        sum += piece[PIECE - 1];
        break;
    case 3:
        memset(start, which + 1, PIECE);
        break;
    case 4:
    case 5:
    case 6:
        sum += mprotect(start, PIECE, (int[]){PROT_NONE, PROT_READ, READ_WRITE}[action - 4]);
        break;
    case 7:
        sum += munmap(start, PIECE / 2);
        break;
    case 8:
    case 9:
        mmap(start, PIECE, action == 8 ? READ_WRITE : PROT_NONE, ANONYMOUS | MAP_FIXED, -1, 0);
        break;
    case 10:
        sum += madvise(start, PIECE, MADV_DONTNEED);
        break;
    case 11:
        fresh = mmap(NULL, 4 * PIECE + which * PAGE, READ_WRITE, ANONYMOUS, -1, 0);
        break;
    case 12:
        start_threads(which);
    }
}

int main(void)
{
    static unsigned char input[24];
    filled = memset(mmap(NULL, 4 * PIECE, READ_WRITE, ANONYMOUS, -1, 0), 7, 3 * PIECE);
    reserved = mmap(NULL, 4 * PIECE, PROT_NONE, ANONYMOUS, -1, 0);
    of_file = mmap(NULL, 4 * PIECE, READ_WRITE, MAP_PRIVATE, open("pages", O_RDONLY), 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = recover, .sa_flags = SA_SIGINFO}, NULL);
    start_threads(7);
    long size = read(0, input, sizeof input);
    for (volatile long i = 0; i < size; i++)
        if (!sigsetjmp(on_fault, 1))
            act(input[i] % 16, input[i] / 16);
    return sum % 251;
}
