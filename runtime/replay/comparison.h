/* How much of a handler's answer to a recorded call is compared with the log. */
#pragma once
#include "base/event.h"

enum comparison {
    COMPARE_ALL,       /* the result, and what the handler stores */
    COMPARE_RESULT,    /* what it stores is the outside's */
    COMPARE_SUCCESS,   /* the result is too */
    COMPARE_UNCHECKED, /* the handler runs only to keep the model's state */
    COMPARE_NOTHING,   /* the handler does not run */
};
