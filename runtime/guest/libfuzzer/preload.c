/* Gives the driver what needs no place in the user's build, and gives a driver to a harness that
 * has libFuzzer or a main of its own. envfuzz/integrations/libfuzzer/ sets these variables:
 *   ENVFUZZ_DRIVER_PROGRAM    argv[0] of the harness, since its children inherit all of this
 *   ENVFUZZ_DRIVER_SYMBOLS    for one with no driver: link-time addresses, as in enum symbol
 *   ENVFUZZ_DRIVER_MUTATE, ENVFUZZ_DRIVER_SHORTEN, ENVFUZZ_DRIVER_LIST, ENVFUZZ_DRIVER_MERGE
 *                             each asks for a job in place of running the files */
#define ENVFUZZ_PART_SHARED
#include "driver.c"

#include <errno.h>
#include <link.h>
#include <sys/mman.h>

#include "preload.h"

enum symbol {
    DRIVER,
    MAIN,
    TEST,
    INITIALIZE,
    MUTATOR,
    CROSSOVER,
    MUTATE,
    SYMBOL_COUNT
};

static void *symbols[SYMBOL_COUNT];

EXPORTED void envfuzz_preloaded(struct envfuzz_harness *own, char **files)
{
    const char *value;
    own->mutate = mutating_mutate;
    if ((value = getenv("ENVFUZZ_DRIVER_MUTATE")))
        mutating_serve(value, own->mutator, own->crossover);
    if (getenv("ENVFUZZ_DRIVER_SHORTEN"))
        mutating_shorten(files, own->mutator);
    if ((value = getenv("ENVFUZZ_DRIVER_LIST")))
        merging_list_objects(atoi(value));
    limits_start();
    own->after_input = limits_check;
    if ((value = getenv("ENVFUZZ_DRIVER_MERGE")))
        merging_run(value, files, own->test_file);
}

static int take_driver(int *count, char ***arguments, envfuzz_test *callback)
{
    envfuzz_harness = (struct envfuzz_harness){.test = callback,
                                               .initialize = symbols[INITIALIZE],
                                               .mutator = symbols[MUTATOR],
                                               .crossover = symbols[CROSSOVER]};
    exit(envfuzz_drive(count, arguments));
}

static int take_main(int count, char **arguments)
{
    return take_driver(&count, &arguments, symbols[TEST]);
}

static void redirect(uint8_t *function, const void *to)
{
    /* endbr64; movabs rax, to; jmp rax */
    uint8_t jump[16] = {0xf3, 0x0f, 0x1e, 0xfa, 0x48, 0xb8, [14] = 0xff, 0xe0};
    uintptr_t page = (uintptr_t)function & -4096UL, size = (uintptr_t)function + sizeof jump - page;
    if (!function)
        return;
    memcpy(jump + 6, &to, sizeof to);
    if (mprotect((void *)page, size, PROT_READ | PROT_WRITE))
        perror("cannot give the harness a driver"), _exit(EXIT_FAILURE);
    memcpy(function, jump, sizeof jump);
    mprotect((void *)page, size, PROT_READ | PROT_EXEC);
}

__attribute__((constructor)) static void take_over(void)
{
    char *next = getenv("ENVFUZZ_DRIVER_SYMBOLS"), *program = getenv("ENVFUZZ_DRIVER_PROGRAM");
    if (!next || !program)
        return;
    /* A sanitizer that intercepts strcmp may not have started yet. */
    for (const char *own = program_invocation_name; *own || *program;)
        if (*own++ != *program++)
            return;
    for (int i = 0; i < SYMBOL_COUNT; i++) {
        uintptr_t address = 0;
        while (*next++ != ',')
            address = 10 * address + next[-1] - '0';
        symbols[i] = address ? (void *)(_r_debug.r_map->l_addr + address) : NULL;
    }
    redirect(symbols[DRIVER], take_driver);
    redirect(symbols[MAIN], take_main);
    redirect(symbols[MUTATE], mutating_mutate);
}
