/* Each special way to mutate is used the less, the less it has lately found beside plain havoc. */
#pragma once
#include "fuzz/random.h"

enum operator_kind {
    OPERATOR_OTHER,
    OPERATOR_HAVOC,
    OPERATOR_LENGTHS,
    OPERATOR_RECORD,
    OPERATOR_KEYWORD,
    OPERATOR_INSERTION,
    OPERATOR_DECOMPRESSED,
    OPERATOR_DETERMINISTIC,
    OPERATOR_COUNT,
};

void operators_start_job(void);
bool operator_is_worth(enum operator_kind kind, struct random *random);
/* For one that has a share of the time instead: how many times over its time counts. */
uint64_t operator_price(enum operator_kind kind);
void operator_note_run(enum operator_kind kind, bool has_new_coverage);
