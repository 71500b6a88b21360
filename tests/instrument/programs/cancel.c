/* Cancels a thread that waits in read. With -fexceptions its clean-up needs the unwinder. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static int ends[2];
static atomic_int reader;

static void clean_up(void *text)
{
    puts(text);
}

static void *wait_for_ever(void *unused)
{
    char byte;
    pthread_cleanup_push(clean_up, "cleaned up");
    reader = gettid();
    printf("read %zd\n", read(ends[0], &byte, 1));
    pthread_cleanup_pop(0);
    return unused;
}

static int is_reading(void)
{
    char path[64];
    int number = -1;
    sprintf(path, "/proc/self/task/%d/syscall", reader);
    FILE *file = fopen(path, "r");
    int is_known = file && fscanf(file, "%d", &number) == 1;
    if (file)
        fclose(file);
    return is_known && number == SYS_read;
}

int main(void)
{
    pthread_t thread;
    void *result;
    if (pipe(ends) || pthread_create(&thread, NULL, wait_for_ever, NULL))
        return 1;
    while (!is_reading())
        usleep(1000);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    printf("cancelled %d\n", result == PTHREAD_CANCELED);
}
