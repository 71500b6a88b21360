/* The two things that an instruction is about to compare. */
#pragma once
#include <ucontext.h>

#include "load/overlay.h"

/* The most bytes of an operand that cmplog reads, and that a checksum can have. */
#define OPERAND_LIMIT 32
#define DIGEST_LIMIT 128

enum comparison_form {
    COMPARES_INTEGERS,
    COMPARES_WITH_IMMEDIATE,
    COMPARES_VECTORS,
    COMPARES_ARGUMENTS, /* a call, which may compare the memory at its first two arguments */
};

struct comparison {
    uint64_t place;
    enum comparison_form form;
    uint8_t sizes[2];
    uint8_t operands[2][DIGEST_LIMIT];
    void *homes[2];   /* where they are, which for a register is in the signal's frame */
    uint8_t length;   /* of the instruction, unless it is a call */
    uint64_t counted; /* the size of vectors, or a call's third argument */
    int result;       /* the side that xor or pcmpeqb writes to, or -1 */
    uint8_t result_byte;
    bool is_reversed; /* the instruction subtracts the first from the second */
    /* Which of a binary's comparisons it is, and how often the run has met it before. */
    const struct binary *binary;
    uint32_t index, hits;
};

/* Of the instruction at rip. Of memory it takes up to `limit` bytes. */
bool operands_read(struct comparison *comparison, ucontext_t *interrupted, size_t limit);
/* Does the work of a `cmp` or a direct call, which saves the trap of a single step. False for
 * others. */
bool operands_emulate(const struct comparison *comparison, ucontext_t *interrupted);
/* Goes on as if they were equal. For a call, `size` bytes of one are overwritten. */
void operands_take_as_equal(const struct comparison *comparison, size_t size,
                            ucontext_t *interrupted);
/* An integer operand, with its sign. */
int64_t operand_value(const struct comparison *comparison, int side);

static inline bool comparison_is_of_integers(const struct comparison *comparison)
{
    return comparison->form == COMPARES_INTEGERS || comparison->form == COMPARES_WITH_IMMEDIATE;
}

/* With or without a sign. */
static inline bool integer_fits(int64_t value, unsigned size)
{
    int64_t above = size < 8 ? value >> 8 * size : 0;
    return !above || above == -1;
}
