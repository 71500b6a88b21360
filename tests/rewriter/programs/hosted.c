/* Start-up for subjects with libc: prints what subject(argv[1]) returns, as bare.S does. */
#include <stdio.h>

unsigned long subject(const char *argument);

int main(int argc, char **argv)
{
    printf("%016lx", subject(argc > 1 ? argv[1] : NULL));
    return 0;
}
