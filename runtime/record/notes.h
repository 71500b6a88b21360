/* What the recorder finds out for itself, so that the model can answer questions that the
 * recorded run never asked. */
#pragma once
#include "base/call.h"

/* The resolved path of a descriptor; empty where /proc is out of reach. Returns its length. */
size_t descriptor_path(int fd, char path[PATH_LIMIT]);
/* The machine, the process and the descriptors that it starts with. */
void notes_at_start(void);
/* The descriptors that a logged call has made or bound. */
void notes_after_call(const struct call *call, bool from_loader);

enum origin {
    ORIGIN_INHERITED,
    ORIGIN_LOADER,
    ORIGIN_PROGRAM,
};

void note_descriptor(int fd, enum origin origin);
/* A stretch of a regular file. */
void note_content(int fd, uint64_t offset, uint64_t size);
