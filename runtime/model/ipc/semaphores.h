/* System V semaphores. The model has the values of the sets that the recorded processes made or
 * set. Calls on any other set get recorded answers. */
#pragma once
#include "base/event.h"

static inline bool semaphores_are_changed_by(const struct event *event)
{
    return event->kind == EVENT_END ||
           (event->kind == EVENT_CALL && event->result >= 0 &&
            (event->number == SYS_semget || event->number == SYS_semop ||
             event->number == SYS_semctl || event->number == SYS_semtimedop));
}

/* Before the run leaves the recording. */
void semaphores_start(void);
/* Repeats what such an event did, whichever process it is of. */
void semaphores_follow(const struct event *event);
/* Whether the model has any set. */
bool semaphores_exist(void);
