/* A long run in which a pointer is overwritten once, far from where it is used.
 * Its input is a letter for where the pointer lies, and an index to write to. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct record {
    long slots[4];
    long *target;
};

static struct {
    struct record record;
    volatile unsigned long busy; /* on the same page */
} near;
static long value = 5, ticks;
static __thread long mine = 1;
static long turns;

static void work(void)
{
    for (long i = 0; i < turns; i++)
        near.busy += i; /* loop */
}

static void tick(void)
{
    ticks++; /* tick */
}

static long doubled(long number)
{
    long result = 2 * number; /* doubled */
    return result;
}

static void store(struct record *record, int index)
{
    work();
    record->slots[index] = 0x4141; /* overwrite */
    work();
}

static struct record *shared;
static int index_given;

static void *in_thread(void *unused)
{
    mine = 22;
    usleep(1000);               /* sleep */
    store(shared, index_given); /* thread's store */
    return unused;
}

int main(int argc, char **argv)
{
    char input[2] = "";
    turns = atol(argv[argc - 1]);
    if (read(0, input, 2) != 2)
        return 1;
    struct record *record = shared = input[0] == 'g' ? &near.record : calloc(1, sizeof *record);
    record->target = &value; /* set */
    index_given = input[1] - '0';
    tick(), tick(), tick();
    mine = 11;
    if (input[0] == 't') {
        pthread_t thread;
        pthread_create(&thread, NULL, in_thread, NULL);
        pthread_join(thread, NULL);
    } else if (input[0] == 'r') {
        if (read(0, &record->target, 2) < 0) /* read */
            return 1;
    } else {
        store(record, index_given); /* call */
    }
    if (input[0] == 'f')
        free(record);                          /* free */
    long first = doubled(3);                   /* first */
    long second = first + 1;                   /* second */
    printf("%ld\n", *record->target + second); /* crash */
    return 0;
}
