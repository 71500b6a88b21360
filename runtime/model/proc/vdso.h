/* The program is given no vDSO, so its C library makes a syscall where it would have called that.
 */
#pragma once
#include "base/call.h"

/* For a call that has failed with EFAULT: whether the vDSO would have served it, and so have
 * faulted on the bad pointer. If so, sets the current thread's fault. */
bool vdso_would_fault(const struct call *call);
