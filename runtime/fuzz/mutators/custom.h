/* The user's own mutator, with the interface of AFL++ or of libFuzzer. */
#pragma once
#include "fuzz/mutators/mutation.h"
#include "include/layout/mutator.h"

void custom_start_job(uint32_t number);
bool custom_offers(uint32_t tasks);
/* Has it do those of these tasks that it offers. */
void custom_mutate(struct mutation *m, uint32_t tasks);
/* Has it mutate. Where it hands the old bytes to LLVMFuzzerMutate, they become the new ones. */
void custom_replace(struct mutation *m, struct bytes old, struct bytes new);
