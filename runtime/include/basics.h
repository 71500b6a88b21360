/* Types, constants and small macros for all of the runtime. The C library's headers supply
 * declarations only: nothing links against it. */
#pragma once
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "include/addresses.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define ROUND_DOWN(value, unit) ((value) & ~((uint64_t)(unit) - 1))
#define ROUND_UP(value, unit) ROUND_DOWN((value) + (unit) - 1, unit)

#define NORETURN __attribute__((noreturn))
/* Marks state that belongs to the program, so a snapshot saves and restores it. */
#define PROGRAM_STATE __attribute__((section(".bss.program_state")))
/* The same for a large array, of which only the start is in use. */
#define PROGRAM_TABLE __attribute__((section(".bss.program_tables")))

#define MICROSECOND 1000UL
#define MILLISECOND 1000000UL
#define SECOND 1000000000UL
#define PATH_LIMIT 4096

#define INT3 0xcc
#define TRAP_FLAG 0x100

struct bytes {
    const uint8_t *data;
    size_t size;
};

static inline bool is_error(long result)
{
    return (unsigned long)result > -4096UL;
}

static inline bool is_power_of_two(uint64_t value)
{
    return !(value & (value - 1));
}

static inline uint64_t hash_step(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15UL;
    return hash ^ (hash >> 29);
}
