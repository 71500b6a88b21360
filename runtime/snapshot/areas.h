/* The address space as a snapshot knows it: areas that cover it with no gap, sorted by address. */
#pragma once
#include "include/basics.h"

enum backing {
    BACKING_NONE,      /* nothing is really mapped */
    BACKING_ZEROS,     /* anonymous memory that had no content when the snapshot was taken */
    BACKING_ANONYMOUS, /* anonymous memory of the snapshot */
    BACKING_FILE,      /* any other memory of the snapshot that is private */
    BACKING_ALIASED,   /* shared memory of the snapshot, which another area may show too */
    BACKING_DIRECT,    /* really mapped by this run, and really unmapped after it */
};

struct area {
    uint64_t start, end;
    uint8_t backing;
    uint8_t original;   /* its protection at the start of each run */
    uint8_t protection; /* its protection now. Only its hot pages really have PROT_WRITE */
    bool is_swept;      /* each of its pages that is not hot holds zeros */
    bool is_changed;    /* this run has changed its protection or backing */
};

/* The areas from first up to, but without, end. Valid until the next split or merge. */
struct areas {
    struct area *first, *end;
};

#define FOR_EACH_AREA(area, areas)                                                                 \
    for (struct area *area = (areas).first; area < (areas).end; area++)

/* Starts with one area that has no backing. */
void areas_start(void);
struct area *areas_at(uint64_t address);
struct areas areas_all(void);
/* Splits areas so that these cover exactly the range. */
struct areas areas_between(uint64_t start, uint64_t end);
bool areas_are_full(void);
/* Merges equal neighbours, if splitting has made many. Runs tend to split at the same addresses. */
void areas_merge_if_due(void);
