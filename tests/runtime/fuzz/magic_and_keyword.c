/* Planted fault: behind a 64-bit magic value, a keyword, a big-endian field and a number in text.
 * The keyword is made at run time, so no dictionary drawn from the file holds it. */
#include <arpa/inet.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(void)
{
    struct {
        uint64_t magic;
        uint32_t field;
        char text[52];
    } input = {0};
    char keyword[] = "tfmgeftusvdu";
    for (volatile char *c = keyword; *c; c++)
        --*c;
    if (read(0, &input, sizeof input - 1) < 13 || input.magic != 0x1badc0de5eed1234)
        return 1;
    char *word = strtok(input.text, " "), *number = strtok(NULL, " ");
    if (!word || !number || strcmp(word, keyword))
        return 2;
    if (ntohl(input.field) != 0xcafe0123)
        return 3;
    if (atoi(number) != 7654321)
        return 4;
    return *(volatile int *)8;
}
