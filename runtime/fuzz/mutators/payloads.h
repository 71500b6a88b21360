/* Payloads for the detectors of injection and traversal. Where a piece of a command or of a path
 * occurs in the input, it is replaced by something that would lead to the canary. */
#pragma once
#include "base/call.h"

/* Before each call of a run in a throwaway fork. Adds to the replacements that are being gathered.
 */
void payloads_on_call(const struct call *call);
