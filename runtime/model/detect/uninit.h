/* A first sign of an uninitialised read: the program writes out the byte that fills fresh heap
 * memory. Python proves it, by running the patch again with other bytes. */
#pragma once
#include "base/call.h"

/* Before each call of a campaign that looks for them. */
void uninit_on_call(const struct call *call);
