/* ENVFUZZ_DRIVER_LIMITS is the most megabytes of one block, a comma, and the most that may be
 * resident. 0 is no limit. */
#include <malloc.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "preload.h"

#define WEAK __attribute__((weak, visibility("default")))
/* The total is looked at whenever this much more has been allocated. */
#define CHECK_INTERVAL (16UL << 20)

WEAK int __sanitizer_install_malloc_and_free_hooks(void (*on_malloc)(const volatile void *, size_t),
                                                   void (*on_free)(const volatile void *));
WEAK size_t __sanitizer_get_current_allocated_bytes(void);

static size_t block_limit, resident_limit, allocated;
static bool is_in_model;

static _Noreturn void give_up(const char *format, size_t first, size_t second)
{
    block_limit = resident_limit = 0;
    fputs("ERROR: libFuzzer: out-of-memory ", stderr);
    fprintf(stderr, format, first, second);
    abort();
}

/* getrusage is cheap, but its peak may be that of the program before execve. */
static size_t peak_megabytes(void)
{
    struct rusage usage;
    if (getrusage(RUSAGE_SELF, &usage) || (size_t)usage.ru_maxrss >> 10 <= resident_limit)
        return 0;
    FILE *status = fopen("/proc/self/status", "r");
    size_t kilobytes = 0;
    for (char line[256]; status && fgets(line, sizeof line, status);)
        sscanf(line, "VmHWM: %zu", &kilobytes);
    if (status)
        fclose(status);
    return kilobytes >> 10;
}

static size_t live_bytes(void)
{
    if (__sanitizer_get_current_allocated_bytes)
        return __sanitizer_get_current_allocated_bytes();
#if __GLIBC_PREREQ(2, 33)
    struct mallinfo2 heap = mallinfo2();
#else
    struct mallinfo heap = mallinfo();
#endif
    return (size_t)heap.uordblks + heap.hblkhd;
}

static void check(size_t megabytes)
{
    if (megabytes > resident_limit)
        give_up("(used: %zuMb; limit: %zuMb)\n", megabytes, resident_limit);
}

void limits_check(void)
{
    if (resident_limit && !is_in_model)
        check(peak_megabytes());
}

/* The model has no resident size. What is allocated stands for it, until a real run decides. */
void envfuzz_note_allocation(size_t size)
{
    if (block_limit && size >> 20 >= block_limit)
        give_up("(malloc(%zu))\n", size, 0);
    if (resident_limit && (allocated += size) > CHECK_INTERVAL) {
        allocated = 0;
        check(is_in_model ? (live_bytes() + size) >> 20 : peak_megabytes());
    }
}

static void on_malloc(const volatile void *block, size_t size)
{
    (void)block;
    envfuzz_note_allocation(size);
}

static void on_free(const volatile void *block)
{
    (void)block;
}

void limits_start(void)
{
    is_in_model = getenv("ENVFUZZ_DRIVER_FUZZ");
    sscanf(getenv("ENVFUZZ_DRIVER_LIMITS") ?: "", "%zu,%zu", &block_limit, &resident_limit);
    if (__sanitizer_install_malloc_and_free_hooks && (block_limit || resident_limit))
        __sanitizer_install_malloc_and_free_hooks(on_malloc, on_free);
}
