/* Planted fault: behind six single-byte comparisons in one read, which chance alone never meets. */
#include <unistd.h>

int main(void)
{
    volatile char input[32] = {0};
    if (read(0, (char *)input, sizeof input) < 6)
        return 1;
    if (input[0] == 'F')
        if (input[1] == 'u')
            if (input[2] == 'Z')
                if (input[3] == 'z')
                    if (input[4] == '!')
                        if (input[5] == '\x99')
                            *(volatile int *)8 = 1;
    return 0;
}
