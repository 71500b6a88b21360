/* Injection: a run that starts the canary has let its input choose a program. */
#pragma once
#include "model/fs/inode.h"

/* At each fork and exec. */
void injection_note_spawn(void);
/* Ends the run if the program that is about to be started is the canary. */
void injection_check(const struct inode *program);
