/* Three faults, two of them inside memcpy. Each marked line is where one is to be reported. */
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static char *page_end;
static char spare[256];
static int *volatile table[2] = {(int *)spare};

static APART int store_name(const uint8_t *record)
{
    memcpy(page_end - 16, spare, record[1]); /* FAULT name */
    return page_end[-1];
}

static APART int load_value(const uint8_t *record)
{
    memcpy(spare, page_end - 16, record[1]); /* FAULT value */
    return spare[0];
}

static APART int look_up(const uint8_t *record)
{
    return *table[record[1] == '!']; /* FAULT table */
}

int main(int count, char **arguments)
{
    uint8_t input[256];
    char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    page_end = pages + 4096;
    mprotect(page_end, 4096, PROT_NONE);
    int size = read(count > 1 ? open(arguments[1], O_RDONLY) : 0, input, sizeof input), sum = 0;
    for (int at = 0; at + 1 < size; at += 2) {
        if (input[at] == 'N')
            sum += store_name(input + at);
        else if (input[at] == 'V')
            sum += load_value(input + at);
        else if (input[at] == 'T')
            sum += look_up(input + at);
    }
    return sum;
}
