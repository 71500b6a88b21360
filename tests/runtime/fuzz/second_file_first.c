/* Planted fault: it needs both files changed, and looks at the later one first. */
#include "runtime/model/check.h"

int main(void)
{
    volatile char first[4] = "", second[4] = "";
    CHECK(read(open("first", O_RDONLY), (void *)first, sizeof first) >= 0);
    CHECK(read(open("second", O_RDONLY), (void *)second, sizeof second) >= 0);
    if (second[0] == 'G' && second[1] == 'O' && first[0] == '?' && first[1] == '!')
        __builtin_trap();
}
