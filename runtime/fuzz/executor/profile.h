/* Sampling where an executor's time goes, so that a slow or blind campaign can say why. */
#pragma once

struct progress;

void profile_start(struct progress *progress);
/* For the rest of this process, which makes no ordinary run. */
void profile_count_as_fuzzer(void);
