/* Notes: extra facts that the recorder collects, so that the model can answer calls that the
 * recorded run never made. */
#pragma once
#include "base/call.h"

/* The resolved path of a descriptor; empty where /proc is out of reach. Returns its length. */
size_t descriptor_path(int fd, char path[PATH_LIMIT]);
/* Describes the machine, the process and the descriptors that it starts with. */
void notes_at_start(void);
/* Describes the descriptors that a logged call has created or bound. */
void notes_after_call(const struct call *call, bool from_loader);

enum origin {
    ORIGIN_INHERITED,
    ORIGIN_LOADER,
    ORIGIN_PROGRAM,
};

void note_descriptor(int fd, enum origin origin);
/* Logs a range of a regular file. */
void note_content(int fd, uint64_t offset, uint64_t size);
