/* A process's ids and limits, and how they carry over fork and exec. */
#pragma once
#include "load/launch.h"
#include "model/syscall.h"

/* The first process starts as the world's survey found it. */
void process_start(void);
/* The current process becomes the child that it has forked. */
void process_enter_child(void);
void process_exec(const struct launch *launch);
uint32_t process_new_id(void);
