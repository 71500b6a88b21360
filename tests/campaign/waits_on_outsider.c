/* Spins until another process changes the first byte of a file that both map. */
#include "runtime/model/check.h"

int main(void)
{
    volatile char *flag = mmap(NULL, 1, PROT_READ, MAP_SHARED, open("flag", O_RDONLY), 0);
    SAY("waiting\n");
    while (*flag == '0')
        continue;
}
