/* Planted fault: an environment variable is used as an index. */
#include <stdlib.h>

int main(void)
{
    static volatile char levels[4];
    const char *level = getenv("PLANTED_LEVEL");
    return level ? levels[atoi(level)] : 0;
}
