/* Building a line of text in a fixed buffer. What does not fit is dropped. */
#pragma once
#include <stdarg.h>

#include "include/basics.h"

struct text {
    size_t size;
    char data[2048]; /* always NUL-terminated */
};

/* Knows %s, and %d, %u, %o and %x with a width and l. */
void text_add(struct text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
void text_add_list(struct text *text, const char *format, va_list values);
/* Adds bytes as a C string literal, so that none of the program's reaches a terminal raw. */
void text_add_quoted(struct text *text, struct bytes bytes, bool hex);
