/* Finding the program's pages that hold data, and logging them. */
#pragma once
#include "include/basics.h"

enum page_choice {
    PAGES_WRITTEN,
    PAGES_WRITTEN_SINCE_FORK, /* accurate only until the parent resumes */
};

/* False if the choice needs /proc, and that is out of reach. */
bool pages_visit(enum page_choice choice, void (*visit)(uint64_t address));
/* Whether it holds only zeros, or cannot be read. */
bool page_is_blank(uint64_t address);
/* Logs a page's content, or refers to an earlier copy of it. */
void page_log(uint64_t address);
