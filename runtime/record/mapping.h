/* Recording the calls that map files. */
#pragma once
#include "base/call.h"

long record_mmap(const struct call *call, bool from_loader);
/* After the call is logged: names the ELF object, or copies the mapped bytes. */
void note_mmap(const struct call *call);
/* Copies what a mapping of a file has grown by. */
void note_mremap(const struct call *call);

long record_shmat(const struct call *call);
/* Gives the size of the segment, and its content. */
void note_shmat(const struct call *call);
