/* Edits that tend to leave text well-formed, in any language that has words, quotes and brackets.
 */
#pragma once
#include "fuzz/mutators/mutation.h"

void syntax_swap_word(struct mutation *m);
void syntax_swap_term(struct mutation *m);
void syntax_add_phrase(struct mutation *m);
void syntax_delete_phrase(struct mutation *m);
void syntax_add_word(struct mutation *m);
void syntax_swap_between(struct mutation *m);
