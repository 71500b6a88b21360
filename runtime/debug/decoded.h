/* What Python asks about decoded sources. */
#pragma once
#include "include/basics.h"

/* Reports what TLS libraries hand to the target. */
void decoded_list_plaintext(void);
/* Reports each patch of the plan's queue with its real bytes. */
NORETURN void decoded_encode_queue(void);
