/* The parts of a call: the ranges of the program's memory that the kernel reads or fills. */
#pragma once
#include <sys/uio.h>

#include "base/call.h"

#define VECTOR_LIMIT 1024
/* An in-out buffer has its value before the call saved, if it is no larger than this. */
#define BEFORE_LIMIT 256

/* Values that the call overwrites, saved beforehand because its parts depend on them. */
struct before {
    uint16_t sizes[6];
    uint8_t bytes[6][BEFORE_LIMIT];
    uint8_t name_room[VECTOR_LIMIT];
};

/* kept is the part's bytes if they are no longer in the program's memory, or else NULL. */
typedef void part_visitor(void *context, const struct part *part, const void *kept);

void parts_prepare(const struct call *call, struct before *before);
/* Visits the parts of a finished call. */
void parts_visit(const struct call *call, const struct before *before, part_visitor *visit,
                 void *context);

/* Copy size bytes, from offset on, out of or into the program. False if a pointer is bad. */
bool part_fetch(const struct call *call, const struct part *part, size_t offset, void *to,
                size_t size);
bool part_store(const struct call *call, const struct part *part, const void *from);
bool vector_copy(const struct iovec *vector, size_t count, size_t offset, void *flat, size_t size,
                 bool to_program);

static inline enum shape part_shape(const struct part *part)
{
    return part->form / 4;
}

static inline enum direction part_direction(const struct part *part)
{
    return part->form % 4;
}

static inline uint8_t part_form(enum shape shape, enum direction direction)
{
    return shape * 4 + direction;
}
