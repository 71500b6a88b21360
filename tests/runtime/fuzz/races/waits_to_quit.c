/* Workers wait for lines. Without the line "quit", all threads wait until SIGTERM comes. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#define WORKERS 3

static sem_t work, quit;
static _Atomic int is_over;

static void on_signal(int number)
{
    (void)number;
    sem_post(&quit);
}

static void *serve(void *unused)
{
    while (!is_over)
        sem_wait(&work);
    return unused;
}

int main(void)
{
    char line[64];
    pthread_t workers[WORKERS];
    sem_init(&work, 0, 0);
    sem_init(&quit, 0, 0);
    signal(SIGTERM, on_signal);
    for (int i = 0; i < WORKERS; i++)
        pthread_create(&workers[i], NULL, serve, NULL);
    while (fgets(line, sizeof line, stdin))
        sem_post(strcmp(line, "quit\n") ? &work : &quit);
    sem_wait(&quit);
    is_over = 1;
    for (int i = 0; i < WORKERS; i++)
        sem_post(&work);
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);
}
