/* The two real syscalls that C cannot express. */
#pragma once
#include "base/call.h"

/* No errno has this value. */
#define NOT_STARTED (-512)

/* Makes the call unless *cancelled is set. A signal handler that sets it must also send any
 * thread that it finds between the two labels to kernel_call_cancelled. That includes a call
 * that the kernel has wound back for SA_RESTART. */
long kernel_call(const struct call *call, const volatile bool *cancelled);
extern const char kernel_call_start[], kernel_call_end[], kernel_call_cancelled[];

long kernel_clone(uint64_t flags, void *stack, void (*start)(void), volatile uint32_t *clear,
                  uint64_t tls);
