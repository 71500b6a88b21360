/* Where a program's objects, heap, mappings and stack go. */
#pragma once
#include "include/basics.h"

/* Each ELF object is loaded in the middle of a slot, so trampolines fit on either side. */
#define SLOT_SIZE (1UL << 32)

/* Each range ends where the next starts. */
struct address_map {
    uint64_t slots, heap, mappings;
    /* Mappings made once the program has left the recording. No address here is used twice. */
    uint64_t diverged, diverged_end;
    uint64_t stack_top;
};

extern struct address_map address_map;

/* The narrow one is for ThreadSanitizer and MemorySanitizer. */
void address_map_choose(bool is_narrow);

static inline uint64_t address_map_program(void)
{
    return address_map.slots + SLOT_SIZE / 2;
}

static inline uint64_t address_map_loader(void)
{
    return address_map_program() + SLOT_SIZE;
}

static inline bool address_is_in_slot(uint64_t address)
{
    return address >= address_map.slots && address < address_map.heap;
}
