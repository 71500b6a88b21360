/* The kernel writes to the word of a priority-inheritance futex. That must not happen during
 * another thread's turn, where replay would miss it. */
#pragma once
#include "include/basics.h"

/* In the caller's turn, before it locks or unlocks such a futex. */
void pi_futex_before(bool is_locking);
/* As soon as the kernel has returned from locking one. */
void pi_futex_after_locking(void);
