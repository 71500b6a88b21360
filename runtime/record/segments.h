/* Segments: anonymous memory, files and System V memory that are mapped shared. Which of them do
 * several of the recorded processes have? */
#pragma once
#include "load/mappings.h"

/* These return the number by which the log knows the segment. */
uint64_t segment_add_anonymous(void);
/* is_writable: through this mapping, now or after mprotect. */
uint64_t segment_add_file(uint64_t identity, bool is_writable);
/* The process is about to fork. */
void segments_share_all(void);

/* Whether another process could store to it, or see this one's stores, now or once it maps it. */
bool segment_needs_lock(uint64_t segment);
/* Whether another process has had it too. Stores to it are then logged. */
bool segment_is_shared(uint64_t segment);

#define FOR_EACH_SEGMENT(piece)                                                                    \
    FOR_EACH_MAPPING(piece, 0, RUNTIME_START)                                                      \
        if (piece.segment)
