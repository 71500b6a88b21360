/* Running LLVMFuzzerCustomMutator and LLVMFuzzerCustomCrossOver for a job of the campaign. */
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "include/layout/mutator.h"
#include "preload.h"

static struct exchange *exchange;
static unsigned seed;

static void await_request(void)
{
    while (__atomic_load_n(&exchange->requests, __ATOMIC_SEQ_CST) == exchange->replies)
        syscall(SYS_futex, &exchange->requests, FUTEX_WAIT, exchange->replies, NULL);
}

static void reply(const uint8_t *data, size_t size)
{
    if (size)
        memmove(exchange + 1, data, size);
    exchange->size = size;
    __atomic_add_fetch(&exchange->replies, 1, __ATOMIC_SEQ_CST);
    syscall(SYS_futex, &exchange->replies, FUTEX_WAKE, 1);
}

static size_t erase_some(uint8_t *data, size_t size, size_t limit)
{
    size_t count = size > 1 ? 1 + rand_r(&seed) % (rand_r(&seed) % 2 ? size / 2 : 1) : 0;
    size_t at = rand_r(&seed) % (size - count + 1);
    memmove(data + at, data + at + count, size - count - at);
    return size - count < limit ? size - count : limit;
}

/* The job does it, since it has the dictionaries and the operands of comparisons. */
size_t mutating_mutate(uint8_t *data, size_t size, size_t limit)
{
    limit = limit < EXCHANGE_BYTES ? limit : EXCHANGE_BYTES;
    if (!exchange || !limit)
        return erase_some(data, size, limit);
    exchange->limit = limit, exchange->asks_for_havoc = 1;
    reply(data, size < limit ? size : limit);
    await_request();
    memcpy(data, exchange + 1, exchange->size);
    return exchange->size;
}

/* The numbers are a seed, the memory's descriptor and offset, and a pipe to close when ready. */
void mutating_serve(const char *numbers, custom_mutator *mutator, custom_crossover *crossover)
{
    int fd, ready;
    long offset;
    sscanf(numbers, "%u,%d,%ld,%d", &seed, &fd, &offset, &ready);
    exchange = mmap(NULL, EXCHANGE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset);
    exchange->offered = !!mutator * (MUTATOR_FUZZ | MUTATOR_IS_SOLE) | !!crossover * MUTATOR_SPLICE;
    uint8_t *first = malloc(EXCHANGE_BYTES), *out = malloc(EXCHANGE_BYTES);
    close(ready);
    for (;;) {
        await_request();
        size_t limit = exchange->limit, size = exchange->size;
        memcpy(first, exchange + 1, size);
        const uint8_t *donor = (uint8_t *)(exchange + 1) + EXCHANGE_BYTES;
        int splices = exchange->wanted & MUTATOR_SPLICE;
        size_t made =
            splices ? crossover(first, size, donor, exchange->donor_size, out, limit, rand_r(&seed))
                    : mutator(memcpy(out, first, size), size, limit, rand_r(&seed));
        /* 0 says that it has failed. */
        made &&made <= limit ? reply(out, made) : reply(first, size);
    }
}

void mutating_shorten(char **paths, custom_mutator *mutator)
{
    uint8_t *first = malloc(EXCHANGE_BYTES), *out = malloc(EXCHANGE_BYTES);
    size_t size = fread(first, 1, EXCHANGE_BYTES, fopen(*paths++, "rb"));
    for (seed = atol(getenv("ENVFUZZ_DRIVER_SHORTEN")); *paths; paths++) {
        size_t made = mutator(memcpy(out, first, size), size, size, rand_r(&seed));
        FILE *file = fopen(*paths, "wb");
        fwrite(out, 1, made <= size ? made : 0, file);
        fclose(file);
    }
    _exit(0);
}
