/* Prints the processor time of one getppid in nanoseconds: the best of several batches. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define BATCHES 10
#define CALLS 50000

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(void)
{
    double best = 1e18;
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = now();
        for (int call = 0; call < CALLS; call++)
            getppid();
        double each = (now() - start) / CALLS;
        best = each < best ? each : best;
    }
    printf("%f\n", best);
}
