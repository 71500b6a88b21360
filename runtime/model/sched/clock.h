/* Virtual time. Every clock is the model's own time plus an offset. */
#pragma once
#include <time.h>

#include "model/answer.h"

void clock_start(void);
/* Each call advances time a little, and more if the program does nothing but read the clock. */
void clock_tick(const struct call *call);
uint64_t clock_to_model(int clock, uint64_t time);
/* In nanoseconds; FOREVER for a null pointer. These fail with EINVAL. */
uint64_t clock_fetch_timespec(uint64_t address);
uint64_t clock_from_timespec(struct timespec time);
struct timespec clock_to_timespec(uint64_t time);
