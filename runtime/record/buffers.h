/* The ranges of the program's memory that the kernel may write during a call. */
#pragma once
#include "base/parts.h"

typedef void range_visitor(uint64_t start, uint64_t size);

/* Before the call: all that it could write. */
void buffers_visit_possible(const struct call *call, const struct before *before,
                            range_visitor *visit);
/* After it: all that it has written, and perhaps more. */
void buffers_visit_filled(const struct call *call, const struct before *before,
                          range_visitor *visit);
/* Only those that the syscall tables cannot describe, of a call that has succeeded. */
void buffers_visit_irregular(const struct call *call, range_visitor *visit);
