/* Reporting findings and new corpus entries to Python, which confirms a finding before saving. */
#pragma once
#include "model/proc/outcome.h"

void findings_start(void);
/* Reports a crash or timeout, unless enough similar ones have been reported. Uses the trace. */
/* True if it is reported. */
bool findings_consider(struct patch patch, struct outcome outcome);
void findings_report(enum report_kind kind, struct patch patch, struct outcome outcome);
/* Reports a run that shows a sign of uninitialised memory, unless many alike have been. */
void findings_suspect(struct patch patch, struct outcome outcome);
