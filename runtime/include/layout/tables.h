/* The tables of tab/, compiled. */
#pragma once
#include <stdint.h>

#define CALL_LIMIT 512
#define ERROR_LIMIT 134

enum argument_type {
    ARGUMENT_ANY = 0, /* may be left unset by the caller */
    ARGUMENT_INT = 1,
    ARGUMENT_FLAGS = 2,
    ARGUMENT_LONG = 3,
    ARGUMENT_FD = 4,
    ARGUMENT_DIRFD = 5,
    ARGUMENT_ADDRESS = 6,
    ARGUMENT_PATH = 7,
    ARGUMENT_STRING = 8,
    ARGUMENT_BUFFER = 9,
    ARGUMENT_IOVEC = 10,
    ARGUMENT_MSGHDR = 11,
    ARGUMENT_MMSGHDR = 12,
    ARGUMENT_REQUEST = 13, /* described by the ioctl, fcntl or prctl table */
};

/* A buffer's size is its unit times this. */
enum length {
    LENGTH_ONE = 0,
    LENGTH_RESULT = 1,   /* the result, but no more than the operand */
    LENGTH_ARGUMENT = 2, /* the operand */
    LENGTH_POINTED = 3,  /* the int that the operand points to, before or after: the lesser */
    LENGTH_BITS = 4,     /* enough 64-bit words for as many bits as the operand */
    LENGTH_PAGES = 5,    /* the number of pages in as many bytes as the operand */
    LENGTH_HEADED = 6,   /* not a product: the unit, and then as many bytes as the operand */
};

struct argument {
    uint8_t type;
    uint8_t direction;
    uint8_t length;
    uint8_t operand;
    uint32_t unit;
};

enum treatment {
    TREATMENT_UNLISTED = 0,
    TREATMENT_MODEL = 1,
    TREATMENT_RECALL = 2,
    TREATMENT_SUCCEED = 3,
    TREATMENT_DECLINED = 4,
};

struct call_row {
    const char *name;
    uint8_t treatment;
    uint8_t result_type;
    uint8_t argument_count;
    struct argument arguments[6];
};

struct request_row {
    const char *name;
    uint32_t call;
    uint32_t value;
    uint32_t direction;
    uint32_t size;
};
