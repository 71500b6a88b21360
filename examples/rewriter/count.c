/* Counts the times that the matching instructions run: envfuzz-rewrite -P 'count()@count.c' */
#include <stdio.h>
#include <unistd.h>

static unsigned long total;
static int errors;

/* Many programs close stderr before they exit. */
void init(void)
{
    errors = dup(STDERR_FILENO);
}

void count(void)
{
    __atomic_add_fetch(&total, 1, __ATOMIC_RELAXED);
}

void fini(void)
{
    dprintf(errors, "count: %lu\n", total);
}
