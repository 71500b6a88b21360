/* Changing the bytes of one message at random. */
#pragma once
#include "fuzz/mutators/mutation.h"

void mutate(struct mutation *mutation);
