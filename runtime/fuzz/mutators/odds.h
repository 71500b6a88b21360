/* Choices whose odds follow what each has lately found, in the manner of AFL++'s MOpt. */
#pragma once
#include "fuzz/random.h"

#define CHOICE_LIMIT 32

enum choice_kind {
    CHOICE_OF_EDIT,
    CHOICE_OF_STACK,
    CHOICE_OF_FOCUS,
    CHOICE_KINDS
};

void odds_start_job(void);
/* One more choice, with its odds to begin with. Text and other data learn apart. */
void odds_add(enum choice_kind kind, bool is_text, uint8_t weight);
/* Choices are numbered from 0, in the order in which they were added. */
uint32_t odds_choose(enum choice_kind kind, bool is_text, struct random *random);
/* Credits each choice that has been made since the run before. */
void odds_note_run(uint32_t reward);
