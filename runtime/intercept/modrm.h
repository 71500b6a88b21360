/* The operand that an instruction's ModRM byte names. */
#pragma once
#include <ucontext.h>

#include "include/basics.h"

/* By its number in the encoding. */
greg_t *modrm_register(ucontext_t *interrupted, unsigned number);
/* The address of a memory operand. Moves code from the ModRM byte to the immediate. */
uint64_t modrm_address(const uint8_t **code, uint8_t rex, unsigned immediate_size,
                       ucontext_t *interrupted);

static inline bool modrm_is_rip_relative(uint8_t modrm)
{
    return (modrm & 0xc7) == 5;
}

/* The memory that the instruction at rip loads, changes and stores again with no lock. Another
 * processor can act between its load and its store. Empty for any other instruction. */
struct bytes modrm_unlocked_update(ucontext_t *interrupted);
