/* The process itself: its identity, its limits and its children. */
#pragma once
#include "model/answer.h"

void process_start(void);
uint32_t process_new_id(void);
uint32_t process_umask(void);
long process_fork(const struct call *call);
void process_add_child(uint32_t pid);
bool process_has_child(uint32_t pid);
