/* Sees a child's write to shared memory with no syscall in between. In replay the parent's own
 * earlier write stands, and the bounded wait runs out. */
#include "runtime/model/check.h"

int main(void)
{
    char input;
    CHECK(read(0, &input, 1) >= 0);
    volatile int *shared =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();
    if (!child) {
        while (!shared[1])
            usleep(1000);
        shared[0] = 1;
        return 0;
    }
    int seen = 0;
    /* The child starts only now, after the fork has been logged. */
    shared[1] = 1;
    /* Short enough that a slow machine ends it before a replay counts as stalled. */
    for (long turn = 0; turn < 400000000 && !seen; turn++)
        seen = shared[0];
    return write(1, seen ? "seen" : "missed", seen ? 4 : 6) < 0;
}
