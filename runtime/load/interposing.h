/* Making the loader bind a library's function to the runtime, by changing its dynamic symbol. The
 * library's code stays as it is, with or without counters. */
#pragma once
#include "include/basics.h"

#define INTERPOSED_LIMIT 24

typedef long interposed_function(void *first, void *second, size_t third, void *fourth);

/* Runs on the program's stack in place of each, as a part of the program. */
extern long (*interposing_handler)(uint32_t kind, interposed_function *real, void *first,
                                   void *second, size_t third, void *fourth);

/* Its code has been mapped. */
void interposing_note(const struct binary *binary, uint64_t bias);
/* Once all of it has been. */
void interposing_settle(void);
void interposing_forget(void);
