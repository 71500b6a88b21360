/* What a child writes to shared memory is seen by its parent. */
#include "runtime/model/check.h"

int main(void)
{
    int *shared = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    shared[0] = getpid();
    pid_t child = fork();
    if (!child) {
        shared[1500] = shared[0] + getpid();
        return 0;
    }
    CHECK(status_of(child) == 0);
    SAY("%d\n", shared[1500]);
    CHECK(shared[1500] == getpid() + child);
}
