/* Mapped files and System V segments, which can change by more than the logged stores: by a process
 * that is not recorded, or by a write call. Changes are looked for after calls, so one that the
 * program sees sooner, by polling without any call, is not replayed in time. */
#pragma once
#include <sys/stat.h>

#include "base/call.h"

void watch_add(uint64_t start, uint64_t size);
/* What stands for a file in the recorder's list of mappings. */
void *watch_identity(const struct stat *status);
/* From now on, any mapping of this file may show the process's own writes to it. */
void watch_opened_for_writing(const struct stat *status);
/* After a successful call: starts or stops watching what it mapped. */
void watch_follow(const struct call *call);
/* Logs the pages that have changed. idle is how long the call took. */
void watch_note_changes(uint64_t idle);
bool watch_is_active(void);
