/* Building a new program's address space and first stack. */
#pragma once
#include "load/elf.h"

struct launch {
    struct elf program, loader;
    const char *program_path, *loader_path; /* resolved; loader_path is empty if there is none */
    struct bytes name;                      /* as it was given to execve */
    struct bytes arguments, environment;    /* strings end to end, each with its NUL */
    struct start_facts facts;
    /* On the new stack, once it is built. */
    struct bytes auxiliary, placed_arguments, placed_environment;
};

struct entry_point {
    uint64_t instruction, stack;
};

struct entry_point launch_program(struct launch *launch);
char **launch_environment(void);
/* Whether the address is in a dynamic loader that is not also the C library, as musl's is. */
bool launch_is_loader(uint64_t address);
