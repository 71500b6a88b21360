/* Keywords: the words of the program's string tables. Where the input has one, the others of its
 * table are likely to fit too. Case is ignored. */
#pragma once
#include "fuzz/mutators/mutation.h"

/* The word that holds this offset, which may be empty. */
struct bytes word_at(struct bytes text, uint32_t at);
/* Its entries in plan->keyword_order, one for each table that has it. */
uint32_t keywords_find(struct bytes word, const uint32_t **first);
/* Replaces a keyword, in its line or in a copy of that. False if it has not met one. */
bool keywords_swap(struct bytes old, struct mutation *m);
