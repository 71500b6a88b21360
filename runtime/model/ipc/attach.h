/* Which System V segments have been attached. */
#pragma once
#include "include/basics.h"

/* Before the run leaves the recording. */
void attach_start(void);
void attach_note(uint64_t segment);
