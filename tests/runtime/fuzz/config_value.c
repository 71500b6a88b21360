/* Planted fault: a setting in a configuration file is used as a divisor. */
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    FILE *file = argc > 1 ? fopen(argv[1], "r") : NULL;
    char name[32];
    int value, workers = 1, jobs = 0;
    while (file && fscanf(file, " %31s = %d", name, &value) == 2) {
        if (!strcmp(name, "workers"))
            workers = value;
        else if (!strcmp(name, "jobs") && value >= 0)
            jobs = value;
    }
    printf("%d jobs each\n", jobs / workers);
    return 0;
}
