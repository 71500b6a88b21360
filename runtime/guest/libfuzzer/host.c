/* A program that drives the shared object named by ENVFUZZ_DRIVER_HARNESS. */
#define ENVFUZZ_PART_SHARED
#include "driver.c"

#include <dlfcn.h>

static void *or_explain(void *found)
{
    if (!found) {
        fprintf(stderr, "%s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    return found;
}

int main(int count, char **arguments)
{
    char *path = getenv("ENVFUZZ_DRIVER_HARNESS"), *copy = getenv("ENVFUZZ_DRIVER_COPY");
    void *object = or_explain(dlopen(copy ?: path, RTLD_NOW | RTLD_GLOBAL));
    envfuzz_harness = (struct envfuzz_harness){
        .test = or_explain(dlsym(object, "LLVMFuzzerTestOneInput")),
        .initialize = dlsym(object, "LLVMFuzzerInitialize"),
        .mutator = dlsym(object, "LLVMFuzzerCustomMutator"),
        .crossover = dlsym(object, "LLVMFuzzerCustomCrossOver"),
    };
    /* Harnesses look for their data beside themselves. */
    arguments[0] = path;
    return envfuzz_drive(&count, &arguments);
}
