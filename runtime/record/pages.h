/* Which of the program's writable pages hold something, according to the kernel. */
#pragma once
#include "include/basics.h"

enum page_choice {
    PAGES_WRITTEN,
    PAGES_WRITTEN_SINCE_FORK, /* true only while the parent has not run on */
};

/* False if /proc is out of reach. */
bool pages_visit(enum page_choice choice, void (*visit)(uint64_t address));
