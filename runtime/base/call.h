/* One syscall, and what the tables say of it. */
#pragma once
#include "include/basics.h"

struct call {
    long number;
    uint64_t args[6];
    long result;
};

/* Never NULL: a call outside the table has a row with no name. */
const struct call_row *call_row(long number);
uint32_t call_request_value(const struct call *call);
/* The ioctl, fcntl or prctl table's row, or NULL. */
const struct request_row *call_request(const struct call *call);
/* The negative errno with which the tables refuse the call, or 0. */
long call_refusal(const struct call *call);
/* The row's argument, with a request replaced by what its own table says. */
struct argument call_argument(const struct call *call, unsigned index);
/* Whether the arguments that are numbers or descriptors agree. */
bool call_same_numbers(const struct call *call, const uint64_t *other, bool with_descriptors);
/* The flags of a clone call, or those that fork and vfork stand for. */
uint64_t call_clone_flags(const struct call *call);
/* The signal mask that a call such as ppoll sets while it waits. False if it has none. */
bool call_wait_mask(const struct call *call, uint64_t *mask);
