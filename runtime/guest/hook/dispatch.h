/* Handling one intercepted call. Both functions return the address where the program resumes. */
#pragma once
#include "guest/hook/entry.h"

const uint8_t *dispatch(struct frame *frame);
/* In the parent, once a fork stub has made its call. */
const uint8_t *dispatch_forked(struct frame *frame, const struct fork_site *site);
