/* Prints a call's place and first argument: envfuzz-rewrite -P 'show(static addr, rdi)@show.c' */
#include <stdio.h>

void show(unsigned long address, long argument)
{
    fprintf(stderr, "%#lx: %ld\n", address, argument);
}
