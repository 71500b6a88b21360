/* The subject of `make demo`: it totals the "ITEM shelf count" lines of a file. The planted fault
 * is that it trusts the shelf number. */
#include <stdio.h>

static long shelves[16];

int main(int argc, char **argv)
{
    FILE *file = argc > 1 ? fopen(argv[1], "r") : NULL;
    if (!file) {
        fprintf(stderr, "usage: inventory FILE\n");
        return 2;
    }
    int shelf, count;
    while (fscanf(file, " ITEM %d %d", &shelf, &count) == 2)
        shelves[shelf] += count;
    for (shelf = 0; shelf < 16; shelf++)
        if (shelves[shelf])
            printf("shelf %d holds %ld\n", shelf, shelves[shelf]);
    return 0;
}
