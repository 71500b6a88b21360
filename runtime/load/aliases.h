/* Shared mappings of the same part of a file. Outside a recording no file is really mapped, so such
 * mappings are made to share anonymous memory. */
#pragma once
#include "load/mappings.h"

/* Makes a new mapping, which is already filled, share its pages with the older ones of its file. */
void aliases_join(struct mapping added);
/* In the child of a real fork: stops sharing that memory with the parent. */
void aliases_unshare(void);
