/* The runtime's part of the address space. load/address_map.h has the program's, which is below. */
#pragma once
#include "include/layout.h"

/* Every sanitizer leaves the addresses from here up to ordinary mappings. runtime.ld links the
 * runtime at this address. */
#define RUNTIME_START 0x7e8000000000UL
#define STATE_ARENA_START 0x7ea000000000UL
#define STATE_ARENA_SIZE (1UL << 30)
#define SCRATCH_START 0x7eb000000000UL
#define SHARED_START 0x7ec000000000UL
#define SHARED_END LOG_ADDRESS
#define RUNTIME_END 0x7f7000000000UL
#define USER_END 0x7ffffffff000UL
