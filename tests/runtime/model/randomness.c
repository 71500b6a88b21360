/* Randomness and time come by the syscall, the vDSO, AT_RANDOM, rdtsc, cpuid and rdrand. */
#include "runtime/model/check.h"

#include <cpuid.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <x86intrin.h>

int main(void)
{
    unsigned long long random = 0, hardware = 0;
    unsigned a, b, c, d;
    struct timespec before, after;
    read_input();
    CHECK(getrandom(&random, sizeof random, 0) == sizeof random);
    CHECK(!clock_gettime(CLOCK_MONOTONIC, &before) && !usleep(2000));
    CHECK(!clock_gettime(CLOCK_MONOTONIC, &after));
    CHECK((after.tv_sec - before.tv_sec) * 1000000000 + after.tv_nsec - before.tv_nsec >= 2000000);
    __cpuid(1, a, b, c, d);
    /* Only a processor that can trap cpuid lets the feature be hidden. */
    if (c & bit_RDRND && getenv("CPUID_TRAPS"))
        __asm__ volatile("rdrand %0" : "=r"(hardware));
    SAY("%llx %llx %lx %ld %ld ", random, hardware, *(long *)getauxval(AT_RANDOM), after.tv_nsec,
        time(NULL));
    SAY("%llx %llx %d %p %p\n", __rdtsc(), __rdtscp(&a), sched_getcpu(), (void *)&random,
        malloc(1));
}
