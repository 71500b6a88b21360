/* Functions for rules to call. With -DBARE they need no C library. */
#include "rewriter.h"

static const long answers[] = {0, 1};
const long *pointer = &answers[1];

void twice(long *value)
{
    *value *= 2 * *pointer;
}

int is(long a, long b)
{
    return a == b;
}

long when(long a, long b, long address)
{
    return a == b ? address : 0;
}

void set_zero_flag(short *flags)
{
    *flags |= 0x4000;
}

void set_rax(struct rewriter_registers *registers, long value)
{
    registers->rax = value;
}

#ifndef BARE
#include <errno.h>
#include <math.h>
#include <stdio.h>

void show(const char *format, long a, long b, long c, long d, long e, long f, long g)
{
    fprintf(stderr, format, a, b, c, d, e, f, g);
    errno = 0;
}

void root(long value)
{
    fprintf(stderr, "%.1f\n", cbrt(value));
}
#endif
