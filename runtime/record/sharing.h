/* Memory that something else can write: another process, or the program's own write calls by way
 * of a mapped file. Changes are looked for after calls, so one that the program sees sooner, by
 * polling without any call, is not replayed in time. */
#pragma once
#include <sys/stat.h>

#include "base/call.h"

void sharing_watch(uint64_t start, uint64_t size);
void sharing_before_fork(void);
/* After a successful call: starts or stops watching what it mapped. */
/* What stands for a file in the recorder's list of mappings. */
void *sharing_identity(const struct stat *status);
/* From now on, any mapping of this file may show the process's own writes to it. */
void sharing_opened_for_writing(const struct stat *status);
void sharing_follow(const struct call *call);
/* Logs the pages that have changed. idle is how long the call took. */
void sharing_note_changes(uint64_t idle);
bool sharing_is_active(void);
