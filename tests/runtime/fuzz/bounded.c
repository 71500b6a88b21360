/* A length is compared with a product that keeps taking new values, as a checksum does. The planted
 * fault needs the two to differ. */
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

static int *volatile nowhere;

int main(void)
{
    static volatile struct {
        uint32_t length, width, height, words[9];
    } input;
    if (read(0, (void *)&input, sizeof input) != sizeof input)
        return 1;
    uint32_t limit = input.width * input.height;
    if (input.length RELATION limit && puts("not full") && input.words[0] == 0x51c3a7e2 &&
        puts("one") && input.words[2] == 0x19f04b6d && puts("two") &&
        input.words[4] == 0x7e28d593 && puts("three") && input.words[6] == 0x2ab6c10f &&
        puts("four") && input.words[8] == 0x63d97f48)
        *nowhere = 1;
    return 0;
}
