/* Planted fault: a chain of comparisons with no branch for a counter to see. All that shows
 * progress is what the program prints. */
#include "runtime/model/check.h"

int main(void)
{
    static const char remarks[][8] = {"cold", "cool", "mild", "warm", "hot", "burning"};
    static const unsigned char secret[] = "\x83\x91\xa7\xc5\xd9";
    static volatile int safe, *const places[] = {&safe, &safe, &safe, &safe, &safe, NULL};
    unsigned char input[5] = {0};
    unsigned right = 0, so_far = 1;
    CHECK(read(0, input, sizeof input) >= 0);
    for (unsigned i = 0; i < sizeof input; i++)
        right += so_far &= input[i] == secret[i];
    SAY("%s\n", remarks[right]);
    *places[right] = 1;
}
