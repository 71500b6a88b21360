/* The queues of pending signals: the program's own, its timers', and those that the recording has
 * from outside. None ever leaves the model. */
#pragma once
#include "intercept/signals.h"
#include "model/kernel.h"

/* task is NULL for a signal to the process. False if there is no room for it. */
bool signals_send(const siginfo_t *info, struct task *task);
/* A timer has one signal queued at most. overrun is set when that is taken. */
void signals_send_for_timer(const siginfo_t *info, struct task *task, int *overrun);
/* Sends the current thread a signal that its call has caused, such as SIGPIPE. */
void signals_raise(int number);

uint64_t signals_in(const struct queued_signal *queue);
/* Those that are pending for the current thread or for the process. */
uint64_t signals_pending(void);
/* Those of the set that the current thread is to handle. The main thread gets first pick. */
uint64_t signals_due(uint64_t set);
/* Removes one of the set that is pending. */
bool signals_take(uint64_t set, siginfo_t *info);
/* Removes all of the set, from every thread. */
void signals_discard(uint64_t set);
/* Whether delivering it would run a handler or end the process. */
bool signal_has_effect(int number);

const struct message *signals_next_from_outside(void);
/* Sends the next from outside now, if it is this one and its sender could have sent it by now. */
bool signals_hasten(int number, uint32_t outward_calls);
/* The program may be waiting for one that is held back. False if none was. */
bool signals_stop_holding(void);
/* Sends those from outside whose time has come. */
void signals_arrive(void);
