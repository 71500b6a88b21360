/* Planted faults behind options. One of them also needs a certain input. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

static int *volatile nowhere;

int main(int count, char **arguments)
{
    static const struct option options[] = {
        {"verbose", no_argument, NULL, 'v'}, {"legacy-depth", required_argument, NULL, 1}, {0}};
    int depth = 0;
    for (int option; (option = getopt_long(count, arguments, "vq", options, NULL)) != -1;) {
        if (option == '?')
            return 2;
        depth = option == 1 ? atoi(optarg) : depth;
    }
    if (depth > 3 && getchar() == '!')
        *nowhere = 1;
    return getchar() == EOF;
}
