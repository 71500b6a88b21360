/* The model of the kernel, as replay and fuzzing see it. It answers only as Linux could: if it
 * cannot tell what that would be, the run ends as inconclusive. While the program follows the
 * recording, replay/follow.c gives the same handlers each call, to keep their state and to test
 * them. */
#pragma once
#include "load/launch.h"
#include "model/hooks.h"

/* For the first process, before its program is loaded. */
void model_start(const struct world *world);
/* The running process becomes the child of its fork, in that one's world. */
void model_enter_child(const struct world *world);
/* A program has been loaded. */
void model_exec(const struct launch *launch);
/* One try at the current thread's call. It may be BLOCKED or INCONCLUSIVE. */
long model_answer(const struct call *call);
/* The current thread's call is over. */
void model_finish_call(void);
/* The program leaves the recording before the event with this index. */
void model_diverge(uint32_t index);

/* Fills in the model's time and how many of the inputs have arrived. */
void model_describe(struct stop *stop);

/* The gate's handlers after model_diverge. */
void model_call(struct call *call);
void model_retry(void);
void model_instruction(enum instruction instruction, uint64_t registers[4]);
void model_fault(void);
/* Whether a thread that makes no calls could be spinning until something else runs. */
bool model_could_preempt(void);
bool model_is_known_to_spin(void);
bool model_has_schedule(void);
/* Whether it spins until signals come, and this run is to try other moments for them anyway. */
bool model_may_hurry(void);
/* Preempts the current thread between two instructions. */
void model_preempt(void);
