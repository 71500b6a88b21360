/* Telling Python of patches worth keeping. It confirms a finding before it saves it. */
#pragma once
#include "include/basics.h"

void findings_start(void);
bool outcome_is_fault(struct outcome outcome);
/* Reports a fault or timeout, unless enough like it have been. Uses the trace. */
void findings_consider(struct patch patch, struct outcome outcome);
void findings_report(enum report_kind kind, struct patch patch, struct outcome outcome);
