/* The ABI between the heap checker and the runtime. A recording keeps the checker that made it, so
 * nothing here may change, except by appending fields to the structure. */
#pragma once
#include <stdint.h>

/* The checker announces its structure with madvise(structure, size, CHECKER_ADVICE), which a real
 * kernel rejects. */
#define CHECKER_ADVICE 0x68656170
/* The byte that fills redzones and freed blocks. It never occurs in UTF-8, nor as the top byte of a
 * pointer. */
#define POISON 0xf5

struct checker {
    /* Aborts if a redzone on one of these pages is damaged. NULL means all pages. */
    void (*sweep)(const uint64_t *pages, uint64_t count);
    /* Whether an instruction may make this access. It keeps the vector registers. */
    uint8_t (*allows)(uint64_t address, uint64_t size, uint64_t is_write);
    /* Reports a bad access and aborts. On entry rsp is below the program's red zone, and points to
     * an address within the accessing instruction. */
    void (*report)(uint64_t address, uint64_t size, uint64_t is_write);
    /* The top of a stack for sweep. The program's own may be small, or lie in a heap block. */
    void *stack;
    /* Set by the checker as it aborts: distinguishes errors that have the same stack. */
    uint32_t signature;
    /* Set by the runtime: it will call sweep when the run ends. */
    uint8_t is_swept;
    /* Set by the runtime: nobody will read the report, so it needs no stack traces. */
    uint8_t is_unread;
    /* Set by the runtime: fresh blocks are filled, up to a number with this byte and then with
     * zeros. Allocating last_block is reported as an error. Older checkers lack these fields. */
    uint8_t fills, fill;
    uint64_t filled_count, last_block;
};
