/* Output keeps its order across a tree that outlives its first process. */
#include "runtime/model/check.h"

int main(void)
{
    int ends[2];
    char byte;
    CHECK(!pipe(ends));
    SAY("first %d\n", getpid());
    if (fork())
        return 0;
    CHECK(setsid() > 0 && !chdir("/"));
    for (int i = 0; i < 4; i++)
        if (!fork())
            return SAY("worker %d\n", i) < 0;
    CHECK(!close(ends[1]) && read(ends[0], &byte, 1) == 0);
    SAY("last %d\n", getpid());
}
