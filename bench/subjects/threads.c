/* Starts as many threads as its argument says. Each reads the file "input". */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static volatile int matches;

static void *work(void *unused)
{
    char text[100];
    int fd = open("input", O_RDONLY);
    matches += read(fd, text, sizeof text) > 0 && text[0] == 'x';
    close(fd);
    return unused;
}

int main(int count, char **words)
{
    int wanted = count > 1 ? atoi(words[1]) : 1;
    pthread_t threads[wanted];
    for (int i = 0; i < wanted; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < wanted; i++)
        pthread_join(threads[i], NULL);
}
