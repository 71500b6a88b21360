/* Running until what a struct search asks for. Each function does nothing unless one has begun. */
#pragma once
#include "base/call.h"

/* Calls, and faults that were delivered. This is the coarse clock of a run. */
extern uint64_t search_ticks;
/* Shared by all processes. Python writes and reads it. */
extern struct search *search;

/* Before any fork. */
void search_start(void);
void search_begin_run(int interrupting_signal);
/* Leaves the program's memory as the program has it. */
void search_end_run(void);
/* A fork has no timer. */
void search_forget_timer(void);
bool search_is_running(void);

/* The program has come into the runtime. */
void search_on_entry(void);
/* Before a call, or else a fault of the program's own. True if it has to stop there. */
bool search_on_tick(const struct call *call);
/* True if a breakpoint or watchpoint has caused the current fault. */
bool search_takes_fault(void);
/* As the program is about to go on. True if it has to stop first. */
bool search_is_over(bool has_stepped);
/* An event has been counted, and its instruction has yet to run. */
bool search_is_passing(void);
/* Sets the traps. True if the program is to run for one instruction only. */
bool search_prepare_resume(void);
