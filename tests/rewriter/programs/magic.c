/* Aborts on the input "FUZ", which only coverage can lead a fuzzer to. */
#include <stdlib.h>
#include <unistd.h>

int main(void)
{
    static volatile char input[8];

    if (read(0, (char *)input, sizeof input) >= 3 && input[0] == 'F' && input[1] == 'U' &&
        input[2] == 'Z')
        abort();
    return 0;
}
