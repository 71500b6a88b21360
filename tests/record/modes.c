/* Only some of its modes have a fault. */
#include <stdio.h>
#include <string.h>

static int *volatile nowhere;

static unsigned hash(const char *text)
{
    unsigned value = 1;
    for (int i = 0; i < 8; i++)
        value = value * 16777619 ^ text[i];
    return value % 1000003;
}

int main(int count, char **arguments)
{
    char word[64] = "";
    int words = 0;
    for (; count > 1 && scanf("%63s", word) == 1; words++) {
        if (!strcmp(arguments[1], "unpack") && word[0] == 'Z' && word[1] == '!')
            *nowhere = 1;
        if (!strcmp(arguments[1], "unlock") && hash(word) == 127026)
            *nowhere = 2;
    }
    printf("%d\n", words);
    return 0;
}
