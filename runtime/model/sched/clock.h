/* Virtual time. A clock is the kernel's own time plus an offset, or else processor time. */
#pragma once
#include <sys/time.h>
#include <time.h>

#include "model/syscall.h"

#define TICKS_PER_SECOND 100

void clock_start(void);
/* Moves the clocks so that no later reading is before this recorded one. */
void clock_calibrate(const struct event *reading);
/* Each call takes a little time, and more if the program does nothing but read the clock. */
void clock_tick(const struct call *call);
/* The current thread computes for this long. */
void clock_spend(uint64_t time);

/* In nanoseconds. These fail with EINVAL. */
uint64_t clock_read(int clock);
bool clock_is_cpu_time(int clock);
/* The kernel's own time at which the clock will show this. */
uint64_t clock_to_kernel(int clock, uint64_t time);
/* FOREVER for a null pointer. */
uint64_t clock_fetch_timespec(const struct timespec *time);
uint64_t clock_from_timespec(struct timespec time);
uint64_t clock_from_timeval(struct timeval time);

struct timespec clock_to_timespec(uint64_t time);
struct timeval clock_to_timeval(uint64_t time);
