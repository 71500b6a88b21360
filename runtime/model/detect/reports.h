/* A panic or a sanitizer's report, known by what the program writes to descriptor 2. The run goes
 * on, so that the report is written whole, and counts as aborted when it ends. */
#pragma once
#include "base/call.h"

/* Before each call, if the plan has markers. */
void reports_on_call(const struct call *call);
