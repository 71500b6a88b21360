/* alarm, interval timers, POSIX timers and timerfd. */
#pragma once
#include "model/objects.h"

/* Returns how often it has expired, and sets it for the next time. */
uint64_t timer_consume(struct timer *timer);

void timers_diverge(void);
/* Sends the signals that are due. */
void timers_expire(void);
/* When the next timer signal is due, or 0. */
uint64_t timers_next_signal(void);
/* execve deletes POSIX timers. */
void timers_forget(void);
