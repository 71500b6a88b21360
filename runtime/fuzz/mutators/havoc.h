/* Changing the bytes of one message at random. */
#pragma once
#include "fuzz/mutators/mutation.h"

void havoc_start_job(void);
void mutate(struct mutation *mutation);
/* Deletes a part, for trimming. */
void mutate_smaller(struct mutation *mutation);
