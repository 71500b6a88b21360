/* A libFuzzer harness with one planted fault, chosen when it is compiled, behind "Fuzz". */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef FAULT
#define FAULT NONE
#endif

enum {
    NONE,
    CRASH,
    HANG,
    SLEEP,
    LEAK,
    OVERFLOW,
    UNDEFINED,
    EXIT,
    REJECT,
    STALE_STATE,
    HUGE_BLOCK,
    RESIDENT
};

static volatile int is_ready, has_seen_f, depth;
static void *volatile lost;

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    for (int i = 1; i < *count; i++)
        if (!strncmp((*arguments)[i], "--say=", 6))
            fprintf(stderr, "told %s\n", (*arguments)[i] + 6);
    is_ready = 1;
    return 0;
}

static void misbehave(size_t size)
{
    if (FAULT == CRASH || FAULT == STALE_STATE)
        __builtin_trap();
    while (FAULT == HANG)
        depth++;
    if (FAULT == SLEEP)
        sleep(3600);
    for (int i = 0; FAULT == LEAK && i < 8; i++)
        lost = malloc(size);
    if (FAULT == UNDEFINED)
        depth = depth + INT32_MAX;
    if (FAULT == EXIT)
        exit(0);
    if (FAULT == HUGE_BLOCK)
        lost = malloc(3UL << 30), free(lost);
    for (int i = 0; FAULT == RESIDENT && i < 300; i++)
        lost = memset(malloc(1 << 20), 1, 1 << 20);
    if (FAULT == OVERFLOW) {
        volatile char *block = malloc(size);
        block[size] = 1;
        free((void *)block);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
    const volatile uint8_t *data = input;
    if (!is_ready || (FAULT == STALE_STATE && has_seen_f))
        abort();
    if (size < 1 || data[0] != 'F')
        return 0;
    has_seen_f = 1;
    if (size >= 2 && data[1] == 'u') {
        depth = 2;
        if (size >= 3 && data[2] == 'z') {
            depth = 3;
            if (size >= 4 && data[3] == 'z')
                misbehave(size);
        }
    }
    return FAULT == REJECT ? -1 : 0;
}

#ifdef OWN_MAIN
int LLVMFuzzerRunDriver(int *count, char ***arguments, int (*test)(const uint8_t *, size_t));

int main(int count, char **arguments)
{
    fputs("in its own main\n", stderr);
#if OWN_MAIN
    return LLVMFuzzerRunDriver(&count, &arguments, LLVMFuzzerTestOneInput);
#else
    return count + !arguments;
#endif
}
#endif
