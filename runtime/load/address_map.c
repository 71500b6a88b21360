/* The two address maps. Recordings hold these addresses, so they can never change. */
#include "load/address_map.h"

/* It lies above the ranges that AddressSanitizer claims.
 *
 * AMD's L1 cache tells pages apart by a hash of address bits 12 to 27. With a rounder top, the
 * hottest stack page and the first heap page would collide and evict each other. */
static const struct address_map usual = {
    .slots = 0x650000000000,
    .heap = 0x690000000000,
    .mappings = 0x6a0000000000,
    .diverged = 0x6d0000000000,
    .diverged_end = 0x6df000000000,
    .stack_top = 0x6e0001000000,
};

/* ThreadSanitizer and MemorySanitizer have shadow memory for only a few ranges. */
static const struct address_map narrow = {
    .slots = 0x550000000000,
    .heap = 0x55c000000000,
    .mappings = 0x55d000000000,
    .diverged = 0x562000000000,
    .diverged_end = 0x567000000000,
    .stack_top = 0x567801000000,
};

struct address_map address_map PROGRAM_STATE;

void address_map_choose(bool is_narrow)
{
    address_map = is_narrow ? narrow : usual;
}
