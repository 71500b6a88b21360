/* Recording the calls that map files. */
#pragma once
#include "base/call.h"

long record_mmap(const struct call *call, bool from_loader);
/* After the call is logged: names the ELF object, or copies the mapped bytes. */
void note_mmap(const struct call *call);
/* Logs the bytes by which a file mapping has grown. */
void note_mremap(const struct call *call);
void note_madvise(const struct call *call);

long record_shmat(const struct call *call);
/* Logs the size and content of a System V segment. */
void note_shmat(const struct call *call);
