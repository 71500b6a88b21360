/* The calls that are not passed to the kernel, because they could not be replayed. */
#pragma once
#include "base/call.h"

/* True if the call is refused; its result is then set. */
bool refuse(struct call *call);
