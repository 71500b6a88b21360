/* Cancels a thread once the kernel shows it blocked in read(). Build with -fexceptions. */
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static int never[2];
static volatile long reader;

static void clean_up(void *message)
{
    puts(message);
}

static void *block(void *unused)
{
    char byte;

    pthread_cleanup_push(clean_up, "cleaned up");
    reader = syscall(SYS_gettid);
    if (read(never[0], &byte, 1))
        puts("woke");
    pthread_cleanup_pop(0);
    return unused;
}

static int is_asleep(long thread)
{
    char path[64], state = 0;

    snprintf(path, sizeof path, "/proc/self/task/%ld/stat", thread);
    FILE *file = fopen(path, "r");
    int fields = fscanf(file, "%*d %*s %c", &state);
    fclose(file);
    return fields == 1 && state == 'S';
}

int main(void)
{
    pthread_t thread;

    if (pipe(never) || pthread_create(&thread, NULL, block, NULL))
        return 1;
    while (!reader || !is_asleep(reader))
        usleep(1000);
    pthread_cancel(thread);
    return pthread_join(thread, NULL);
}
