/* Pending signals: the program's own, its timers', and those that the recording has from outside.
 * None ever leaves the model. */
#pragma once
#include "model/answer.h"

/* thread is 0 for a signal to the process. */
void signals_send(const siginfo_t *info, uint32_t thread);
/* Removes one of the set that is pending for the current thread. */
bool signals_take(uint64_t set, siginfo_t *info);
uint64_t signals_pending(void);
/* Removes a pending signal, because the recording shows that it was delivered. */
void signals_forget(int number);

void signals_diverge(uint32_t index);
const struct message *signals_next_from_outside(void);
void signals_arrive(void);

/* Whether a signal ends the wait of a blocked call. If so, its result is set. */
bool signals_interrupt(struct call *call);
/* Enters the handlers that are due, or ends the run. call has just finished, or is NULL. */
void signals_deliver(const struct call *call);
