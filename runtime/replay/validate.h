/* Checking the structure of a log, once, so that its readers in C and Python can trust it. */
#pragma once
#include "include/basics.h"

/* What is wrong with the event at this offset, or NULL. One of size 0 ends the log. */
const char *event_flaw(struct bytes log, size_t offset);
/* Prints the first flaw of the log on standard input. */
NORETURN void validate_log(size_t size);
