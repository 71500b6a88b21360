/* The user's own mutator, with AFL++'s interface. */
#pragma once
#include "fuzz/mutators/mutation.h"

void custom_start_job(uint32_t number);
bool custom_offers(uint32_t tasks);
/* Has it do those of these tasks that it offers. */
void custom_mutate(struct mutation *m, uint32_t tasks);
