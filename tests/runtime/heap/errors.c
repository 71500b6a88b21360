/* Makes the heap error that its argument names, if the first byte of its input is odd. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

/* The compiler must neither see through these nor drop what is done with them. */
static char *volatile block;
static volatile size_t size = 13, sink;
static char text[64] = "0123456789abcdefghijklmnopqrstuvwxyz", copy[64];

static NOINLINE void *xmalloc(size_t wanted)
{
    void *result = malloc(wanted);
    if (!result)
        exit(1);
    return result;
}

static NOINLINE void make_block(void)
{
    block = xmalloc(size);
    memset(block, 'x', size);
}

static NOINLINE void drop_block(void)
{
    free(block);
    sink++;
}

int main(int count, char **arguments)
{
    char input[64];
#ifndef LEAVES_SIGABRT
    signal(SIGABRT, _exit);
#endif
    if (count > 2)
        size = atol(arguments[2]);
    make_block();
    if (read(0, input, 1) != 1)
        return 1;
    size_t bad = input[0] & 1;
#define CASE(name) if (!strcmp(arguments[1], name))
#define MAY_DROP (bad ? drop_block() : (void)0)
    CASE("overflow") block[size - 1 + bad] = 0, drop_block();
    CASE("underflow") block[-bad] = 0, drop_block();
    CASE("never-freed") block[size - 1 + bad] = 0;
    CASE("hasty-exit") block[size - 1 + bad] = 0, _exit(0);
    CASE("over-read") sink = block[size - 1 + bad];
    CASE("under-read") sink = block[-bad];
    CASE("write-after-free") MAY_DROP, block[3] = 0;
    CASE("read-after-free") MAY_DROP, sink = block[3];
    CASE("stale-after-realloc") sink = bad ? (size_t)realloc(block, size + 1) : 0, block[3] = 0;
    CASE("double-free") MAY_DROP, drop_block();
    CASE("interior-free") block += bad, drop_block();
    CASE("stack-free") block = bad ? input : block, drop_block();
    CASE("memcpy-to") memcpy(block, text, size + bad);
    CASE("memcpy-from") memcpy(copy, block, size + bad);
    CASE("memset") memset(block, 0, size + bad);
    CASE("memcmp") sink = memcmp(block, text, size + bad);
    CASE("strcpy") text[size - 1 + bad] = 0, strcpy(block, text);
    CASE("strlen") block[size - 1] = bad, sink = strlen(block);
    CASE("strcmp") block[size - 1] = bad * 'x', sink = strcmp(block, "xxxxxxxxxxxxxxxx");
    CASE("sprintf") sprintf(block, "%.*s", (int)(size - 1 + bad), text);
    CASE("printf") block[3] = 0, MAY_DROP, printf("%d %f %Lf %s.\n", 1, 2.0, 3.0L, block);
    CASE("read") sink = read(0, block, size + bad);
    CASE("readv") sink = readv(0, &(struct iovec){block, size + bad}, 1);
    CASE("write") sink = write(1, block, size + bad);
    return copy[0] == 1;
}
