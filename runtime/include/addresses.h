/* The address space, which the runtime owns. All of it lies above the ranges that
 * AddressSanitizer claims and below any that the kernel picks at random. */
#pragma once
#include "include/layout.h"

/* Each ELF object is loaded in the middle of a slot, so trampolines fit on either side. */
#define SLOTS_START 0x650000000000UL
#define SLOTS_END 0x690000000000UL
#define SLOT_SIZE (1UL << 32)
#define PROGRAM_BASE (SLOTS_START + SLOT_SIZE / 2)
#define LOADER_BASE (PROGRAM_BASE + SLOT_SIZE)

#define HEAP_START 0x690000000000UL
#define HEAP_END 0x6a0000000000UL
#define MAPPINGS_START 0x6a0000000000UL
#define MAPPINGS_END 0x6d0000000000UL
/* Mappings made once the program has left the recording. No address here is used twice. */
#define DIVERGED_START 0x6d0000000000UL
#define DIVERGED_END 0x6df000000000UL
/* AMD's L1 cache tells pages apart by a hash of address bits 12 to 27. With a rounder address, the
 * hottest stack page and the first heap page would collide and evict each other. */
#define STACK_TOP 0x6e0001000000UL

/* Addresses from here up belong to the runtime. runtime.ld links it at this address. */
#define RUNTIME_START 0x6e1000000000UL
#define STATE_ARENA_START 0x6e3000000000UL
#define STATE_ARENA_SIZE (1UL << 30)
#define SCRATCH_START 0x6e4000000000UL
#define SHARED_START 0x6e5000000000UL
#define SHARED_END LOG_ADDRESS
#define RUNTIME_END 0x6f0000000000UL
#define USER_END 0x7ffffffff000UL
