/* The bytes that a call of the write and send families hands to the kernel. */
#pragma once
#include "base/call.h"

/* Visits them in pieces of up to a page, as far as they can be read. Any other call has none. */
void written_visit(const struct call *call, void (*visit)(void *context, struct bytes piece),
                   void *context);
