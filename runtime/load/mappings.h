/* The list of the program's mappings. Only bookkeeping: load/memory.c makes the real changes. */
#pragma once
#include "include/basics.h"

enum mapping_kind {
    MAPPING_ANONYMOUS,
    MAPPING_FILE,
    MAPPING_SHARED,
    MAPPING_C_LIBRARY,
};

struct mapping {
    uint64_t start, end;
    int protection;
    enum mapping_kind kind;
    void *file;         /* stands for the file that it shows: the model's inode, if there is one */
    const void *opened; /* the model's open file through which it was mapped */
    uint64_t origin;    /* where the start of that file, binary or segment would lie */
    uint64_t segment;   /* the log's number for memory that is mapped shared, or 0 */
    uint32_t binary;    /* its index in the plan's binaries plus one, or 0 */
    uint8_t withheld : 7; /* the protection that it would have, were it not past the file's end */
    bool is_stack : 1;    /* mapped with MAP_STACK */
    bool is_past_end;
    bool is_read_only; /* shared, of a file that was not open for writing */
    bool is_aliased : 1;
    bool has_sharers : 1; /* another recorded process has had its segment too */
};

static inline struct mapping mapping_of(uint64_t start, uint64_t end, int protection,
                                        enum mapping_kind kind)
{
    return (struct mapping){.start = start, .end = end, .protection = protection, .kind = kind};
}

/* As the program has asked for it. */
static inline int mapping_protection(const struct mapping *mapping)
{
    return mapping->protection | mapping->withheld;
}

/* The first mapping that ends above the address, or NULL. */
const struct mapping *mappings_from(uint64_t address);
const struct mapping *mappings_at(uint64_t address);
bool mappings_are_free(uint64_t start, uint64_t end);
bool mappings_cover(uint64_t start, uint64_t end);
bool mappings_are_full(void);
uint64_t mappings_size(void);
uint64_t mappings_writable_size(void);

void mappings_set(struct mapping mapping);
void mappings_remove(uint64_t start, uint64_t end);
void mappings_protect(uint64_t start, uint64_t end, int protection);

/* Sets piece to each mapping in turn, cut to fit the range. The list may change meanwhile. */
#define FOR_EACH_MAPPING(piece, from, to)                                                          \
    for (struct mapping piece = {.end = (from)}; mappings_next(&piece, (to));)
bool mappings_next(struct mapping *piece, uint64_t end);
