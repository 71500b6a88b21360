/* From changes of decompressed data to the bytes that the program reads. */
#pragma once
#include "include/basics.h"

/* Sets model_patch: to these changes, and those that they make to the messages around them. */
void model_use_patch(struct patch patch);
