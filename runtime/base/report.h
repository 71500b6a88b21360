/* Messages to the Python side, which shows them to the user. */
#pragma once
#include "include/basics.h"

/* Where warnings and failures go. Until this is called they go to the plan's report pipe. */
void report_redirect(void (*deliver)(enum report_kind kind, struct bytes text));
/* For processes that share the pipe and may be killed: from now on this one splits its reports into
 * atomic writes, each tagged with its sender number. */
void report_in_pieces(uint32_t sender);
void report_write(const void *data, size_t size);
/* Fills in its size and its world. */
void report_patch(struct report report, struct patch patch);
void report_text(enum report_kind kind, struct bytes text);
void warn(const char *format, ...) __attribute__((format(printf, 1, 2)));
NORETURN void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Returns the result of a syscall that had to succeed. */
long require(long result, const char *purpose);
