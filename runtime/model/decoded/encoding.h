/* From changes of decompressed data to the bytes that the program reads. */
#pragma once
#include "include/basics.h"

/* Sets model_patch: to these changes, and those that they make to the messages around them. */
void model_use_patch(struct patch patch);
/* Whether the stream of a decompressed message is still whole under this patch. Not during a run.
 */
bool encoding_is_intact(struct patch patch, uint32_t message);
