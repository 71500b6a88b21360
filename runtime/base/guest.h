/* Access to the program's memory through pointers that may be bad. */
#pragma once
#include "include/basics.h"

/* Either side may be the program's. False if it faulted. */
bool guest_copy(void *to, const void *from, size_t size);
/* The length of a string, at most limit; -1 if it faulted. */
long guest_strnlen(const char *text, size_t limit);

/* A fault between guest_access_start and guest_access_end resumes at guest_access_failed. */
extern const char guest_access_start[], guest_access_end[], guest_access_failed[];
