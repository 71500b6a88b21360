/* Has the error that its sanitizer finds, if its file starts with X. */
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static int total;

static void *count(void *unused)
{
    return total++, unused;
}

static __attribute__((noinline)) int first(int value)
{
#ifdef THREAD
    pthread_t thread;
    pthread_create(&thread, NULL, count, NULL);
    total += value;
    return pthread_join(thread, NULL);
#elif defined MEMORY
    int *volatile fresh = malloc(sizeof *fresh);
    return *fresh == value ? puts("same") : !count(NULL);
#elif defined ADDRESS
    return ((char *volatile)malloc(value))[value] + !count(NULL);
#else
    return value + INT_MAX + !count(NULL);
#endif
}

int main(int argc, char **argv)
{
    int c = fgetc(fopen(argv[argc - 1], "r"));
    return c == 'X' && printf("%d\n", first(c)) < 0;
}
