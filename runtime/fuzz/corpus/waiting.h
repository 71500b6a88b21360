/* The entries with a new edge or new output. They get each stage before any other entry does. */
#pragma once
#include "fuzz/corpus/queue.h"

struct waiting {
    struct entry *first[WAITING_LISTS], *last[WAITING_LISTS];
};

/* To each list: at its start, or at its end. */
void waiting_add(struct waiting *waiting, struct entry *entry, bool goes_first);
/* NULL if the list is empty. */
struct entry *waiting_take(struct waiting *waiting, enum waiting_list list);
