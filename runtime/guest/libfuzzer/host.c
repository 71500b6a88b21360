/* A harness that forwards to the shared object named by ENVFUZZ_DRIVER_HARNESS. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* The object's own calls to these names must reach its own functions. */
#pragma GCC visibility push(hidden)

static int (*test_one_input)(const uint8_t *data, size_t size);

static void *or_explain(void *found)
{
    if (!found) {
        fprintf(stderr, "%s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    return found;
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    char *path = getenv("ENVFUZZ_DRIVER_HARNESS");
    void *object = or_explain(dlopen(path, RTLD_NOW | RTLD_GLOBAL));
    test_one_input = or_explain(dlsym(object, "LLVMFuzzerTestOneInput"));
    int (*initialize)(int *, char ***) = dlsym(object, "LLVMFuzzerInitialize");
    /* Harnesses look for their data beside themselves. */
    (*arguments)[0] = path;
    return initialize ? initialize(count, arguments) : 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return test_one_input(data, size);
}
