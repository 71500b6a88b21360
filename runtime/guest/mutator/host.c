/* envfuzz-mutator LIBRARY SEED EXCHANGE_FD OFFSET READY_FD
 * Loads a custom mutator and serves one job until SIGTERM. What goes wrong at the start is written
 * to READY_FD, which is then closed. */
#include <dlfcn.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "include/layout/mutator.h"

/* Stands for afl_state_t, which some mutators write to. */
#define AFL_STATE_SIZE (4 << 20)
#define DEFAULT_HAVOC_PERCENT 6

static struct {
    void *state;
    size_t (*fuzz)(void *, uint8_t *, size_t, uint8_t **, uint8_t *, size_t, size_t);
    size_t (*havoc)(void *, uint8_t *, size_t, uint8_t **, size_t);
    size_t (*post_process)(void *, uint8_t *, size_t, uint8_t **);
    unsigned havoc_percent;
} mutator;

static volatile sig_atomic_t is_ending;

static void end(int number)
{
    is_ending = number;
}

/* An empty result leaves the message as it is. */
static void take(struct exchange *exchange, size_t size, uint8_t *const *result)
{
    if (size && *result)
        memmove(exchange + 1, *result,
                exchange->size = size < exchange->limit ? size : exchange->limit);
}

static void serve(struct exchange *e)
{
    uint8_t *data = (uint8_t *)(e + 1), *result = NULL;
    if (e->wanted & MUTATOR_FUZZ)
        take(e,
             mutator.fuzz(mutator.state, data, e->size, &result, data + EXCHANGE_BYTES,
                          e->donor_size, e->limit),
             &result);
    if (e->wanted & MUTATOR_HAVOC && e->requests * 37UL % 100 < mutator.havoc_percent)
        take(e, mutator.havoc(mutator.state, data, e->size, &result, e->limit), &result);
    if (e->wanted & MUTATOR_POST_PROCESS)
        take(e, mutator.post_process(mutator.state, data, e->size, &result), &result);
}

/* Returns what has gone wrong, or NULL. */
static const char *start(void *library, unsigned seed)
{
    if (!library)
        return dlerror();
    void *(*init)(void *, unsigned) = dlsym(library, "afl_custom_init");
    uint8_t (*percent)(void *) = dlsym(library, "afl_custom_havoc_mutation_probability");
    mutator.fuzz = dlsym(library, "afl_custom_fuzz");
    mutator.havoc = dlsym(library, "afl_custom_havoc_mutation");
    mutator.post_process = dlsym(library, "afl_custom_post_process");
    if (!init)
        return "it has no afl_custom_init";
    if (!mutator.fuzz && !mutator.havoc && !mutator.post_process)
        return "it has no afl_custom_fuzz, afl_custom_havoc_mutation or afl_custom_post_process";
    mutator.state = init(calloc(1, AFL_STATE_SIZE), seed);
    mutator.havoc_percent = percent ? percent(mutator.state) : DEFAULT_HAVOC_PERCENT;
    return NULL;
}

int main(int count, char **arguments)
{
    unsigned seed;
    int fd, ready;
    long offset;
    const char *numbers = getenv("ENVFUZZ_DRIVER_MUTATE") ?: "";
    if (count != 2 || sscanf(numbers, "%u,%d,%ld,%d", &seed, &fd, &offset, &ready) != 4)
        return fputs("This is a part of env-fuzz, and does not run by itself.\n", stderr), 2;
    struct exchange *exchange =
        mmap(NULL, EXCHANGE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset);
    void *library = dlopen(arguments[1], RTLD_NOW);
    const char *problem = start(library, seed);
    if (problem)
        return dprintf(ready, "%s", problem), 1;
    exchange->offered = !!mutator.fuzz * MUTATOR_FUZZ | !!mutator.havoc * MUTATOR_HAVOC |
                        !!mutator.post_process * MUTATOR_POST_PROCESS;
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = end}, NULL);
    close(ready);
    while (!is_ending) {
        if (__atomic_load_n(&exchange->requests, __ATOMIC_SEQ_CST) == exchange->replies) {
            syscall(SYS_futex, &exchange->requests, FUTEX_WAIT, exchange->replies, NULL);
            continue;
        }
        serve(exchange);
        __atomic_add_fetch(&exchange->replies, 1, __ATOMIC_SEQ_CST);
        syscall(SYS_futex, &exchange->replies, FUTEX_WAKE, 1);
    }
    void (*deinit)(void *) = dlsym(library, "afl_custom_deinit");
    if (deinit)
        deinit(mutator.state);
    return 0;
}
