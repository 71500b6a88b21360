/* Who runs next, and what happens in the world when nobody can. */
#pragma once
#include "model/answer.h"
#include "model/tasks.h"

#define FOREVER UINT64_MAX

void schedule_diverge(void);
/* Makes current a thread that is worth trying, or ends the run if none ever will be. */
void schedule_next(void);
bool schedule_others_can_run(void);
/* Moves on to the next arrival, deadline or timer. False if there is none. */
bool schedule_pass_time(bool with_outside_signals);

/* For handlers: the call would go on if this message came, or at this time. */
void wait_for_message(const struct message *message);
void wait_for_timer(uint64_t time);
/* BLOCKED, or 0 once the time, counted from the call's first try, is up. */
long wait_at_most(uint64_t duration);
long wait_until(uint64_t time);
/* A call found nothing and returns. A program that does only that must still get its input. */
void wait_not(void);
void wait_wake_all(void);
