/* ENVFUZZ_MODE=trace. It needs the plan's tables. */
#pragma once
#include "base/call.h"

extern bool tracer_is_on __attribute__((visibility("hidden")));

void tracer_start(void);
/* Prints a call that is about to be made, if it is not going to return. */
void tracer_announce(const struct call *call);
/* Prints the call once perform(call, code) has made it. Returns its result. */
long tracer_perform(struct call *call, long perform(struct call *, const uint8_t *),
                    const uint8_t *code);
/* Prints a finished fork, vfork or clone. */
void tracer_forked(const struct call *call);
