/* The small subject of the speed benchmark: it reads "name=number" pairs from stdin and prints a
 * summary. Built with -DPERSISTENT, it runs in AFL++'s persistent mode. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void parse(char *text)
{
    long total = 0, largest = 0;
    int pairs = 0, errors = 0;
    for (char *rest, *item = strtok_r(text, " \n", &rest); item;
         item = strtok_r(NULL, " \n", &rest)) {
        char *value = strchr(item, '=');
        if (!value || !isalpha((unsigned char)*item)) {
            errors++;
            continue;
        }
        long number = strtol(value + 1, NULL, 10) % 1000000;
        total += number;
        if (number > largest)
            largest = number;
        pairs++;
    }
    printf("%d pairs, %d errors, total %ld, largest %ld\n", pairs, errors, total, largest);
}

#ifdef PERSISTENT
__AFL_FUZZ_INIT();
#endif

int main(void)
{
    char text[256];
#ifdef PERSISTENT
    unsigned char *input = __AFL_FUZZ_TESTCASE_BUF;
    while (__AFL_LOOP(100000)) {
        size_t size = __AFL_FUZZ_TESTCASE_LEN;
        size = size < sizeof text ? size : sizeof text - 1;
        memcpy(text, input, size);
        text[size] = 0;
        parse(text);
    }
#else
    text[fread(text, 1, sizeof text - 1, stdin)] = 0;
    parse(text);
#endif
    return 0;
}
