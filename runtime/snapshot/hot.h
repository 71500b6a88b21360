/* The hot set: the pages that recent runs have written, each with a copy of what it held. */
#pragma once
#include "include/basics.h"

#define HOT_PAGE_LIMIT (1 << 17)

struct hot_page {
    uint64_t address;
    uint32_t copy;             /* 0 if it held zeros */
    uint16_t idle_runs;        /* how many more runs may leave it unchanged before it goes cold */
    uint16_t patience : 4;     /* the logarithm of what that starts at */
    uint16_t streak : 3;       /* how many comparisons in a row have found it changed */
    uint16_t blind_copies : 5; /* how many more restores copy it without comparing it first */
    uint16_t may_differ : 1;   /* it has been writable since it was last restored */
};

/* Sorted by address. Valid until a page is added or goes cold. */
struct hot_pages {
    struct hot_page *first, *end;
};

#define FOR_EACH_HOT(page, pages)                                                                  \
    for (struct hot_page *page = (pages).first; page < (pages).end; page++)

void hot_start(void);
struct hot_pages hot_between(uint64_t start, uint64_t end);
/* Takes pages with consecutive addresses off the front, and returns the address after them. */
uint64_t hot_take_consecutive(struct hot_pages *pages);
/* Adds the pages of a range that has no hot one. `content` is what they held, or NULL for zeros.
 * False if the set is full. */
bool hot_add(uint64_t start, uint64_t end, const void *content);
const void *hot_copy(const struct hot_page *page);
/* Removes the pages of a range that held only zeros. */
void hot_drop_zeros(uint64_t start, uint64_t end);

/* Copies back every page that may differ. They must all be writable. Uses vector registers. True
 * if some have been idle for long enough to go cold. */
bool hot_restore(void);
/* Removes those, and passes on each range of them. */
void hot_cool(void (*went_cold)(uint64_t start, uint64_t end, bool held_zeros));
