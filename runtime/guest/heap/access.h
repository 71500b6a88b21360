/* Checking a range of memory that is about to be read or written, or just was. Memory outside the
 * heap always passes. */
#pragma once
#include "include/basics.h"

void access_check(const void *address, size_t size, bool is_write, const char *culprit);
/* How many bytes from here on may be used: SIZE_MAX outside the heap. */
size_t access_room(const void *address);
/* Checks a string up to its NUL or the limit. */
void access_check_string(const char *text, size_t limit, const char *culprit);
/* As struct checker describes them. */
uint8_t access_is_allowed(uint64_t address, uint64_t size, uint64_t is_write);
void access_report(uint64_t address, uint64_t size, uint64_t is_write);

/* For use in a wrapper of a C library function: reports name the wrapper as the culprit. */
#define READS(address, size) access_check(address, size, false, __func__)
#define WRITES(address, size) access_check(address, size, true, __func__)
#define READS_STRING(text, limit) access_check_string(text, limit, __func__)
