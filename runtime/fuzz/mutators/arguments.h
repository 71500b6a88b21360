/* Mutating a command line, whose arguments each end in a NUL. */
#pragma once
#include "fuzz/mutators/mutation.h"

/* Adds one of the program's options, or removes an argument. */
void arguments_mutate(struct mutation *m);
