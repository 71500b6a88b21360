/* alarm, interval timers and POSIX timers, and the timer that they share with timerfd. */
#pragma once
#include "model/sched/clock.h"

struct timer {
    uint64_t deadline; /* in the kernel's time, or in processor time; 0 if it is not set */
    uint64_t interval;
    int clock;
};

/* Returns how often it has expired, and sets it for the next time. */
uint64_t timer_consume(struct timer *timer);
struct itimerspec timer_setting(const struct timer *timer);
/* Returns the previous setting. */
struct itimerspec timer_set(struct timer *timer, struct itimerspec setting, bool is_absolute);

/* Sends the signals that are due. */
void timers_expire(void);
/* The recording shows that this signal came, so the timer that sends it has expired. */
void timers_expire_for(int signal);
/* The program is held up until the next timer that sends this signal has expired. False if there is
 * none, or if that would take too long. */
bool timers_hasten(int signal);
/* Those that a timer is set to send. */
uint64_t timers_signals(void);
/* When the next signal of a timer is due in the kernel's time, or 0. */
uint64_t timers_next_signal(void);
/* The processor time that is left until a timer expires, or 0. */
uint64_t timers_cpu_time_left(void);
/* execve deletes POSIX timers. */
void timers_forget(void);
