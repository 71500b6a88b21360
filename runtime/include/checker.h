/* What the heap checker and the runtime know of each other. A recording keeps the checker that
 * made it, so nothing here may change, and the structure can only grow. */
#pragma once
#include <stdint.h>

/* The checker says where its structure is with madvise(structure, size, CHECKER_ADVICE), which a
 * kernel refuses. */
#define CHECKER_ADVICE 0x68656170
/* Fills the zones around blocks, and freed blocks. It is no part of UTF-8, nor the top of a
 * pointer. */
#define POISON 0xf5

struct checker {
    /* Dies if a zone on one of these pages is damaged. NULL stands for all pages. */
    void (*sweep)(const uint64_t *pages, uint64_t count);
    /* Whether an instruction may make this access. It keeps the vector registers. */
    uint8_t (*allows)(uint64_t address, uint64_t size, uint64_t is_write);
    /* Dies of such an access. It is entered with rsp below the program's red zone, and there an
     * address within the instruction. */
    void (*report)(uint64_t address, uint64_t size, uint64_t is_write);
    /* The top of a stack for sweep. The program's own may be small, or a block. */
    void *stack;
    /* Set by the checker as it dies: tells errors apart that the stack does not. */
    uint32_t signature;
    /* Set by the runtime: it will call sweep when the run ends. */
    uint8_t is_swept;
    /* Set by the runtime: nobody will read the report, so it needs no stack traces. */
    uint8_t is_unread;
};
