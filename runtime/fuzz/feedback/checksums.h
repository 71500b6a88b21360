/* Checksums, in REDQUEEN's manner: comparisons that may be checksums are forced to pass, and a run
 * that is then of interest has the values that the program computed written into its input. */
#pragma once
#include "fuzz/mutators/spellings.h"

/* What a suspected comparison has compared in a run. */
struct observation {
    struct checksum *checksum;
    struct value values[2];
    bool differs;
};

/* Before any fork, and once for each job. */
void checksums_start(void);
void checksums_start_job(void);

/* In a cmplog run. True if more hits of this comparison would be of use. */
bool checksums_note(const struct comparison *comparison);
/* After that run: puts those that may be checksums on trial. */
void checksums_nominate(const struct entry *entry);
bool checksums_are_suspected(void);

/* Decides which ones the next runs force: with no `random`, those that some input has passed.
 */
void checksums_choose(struct random *random);
void checksums_begin_run(void);
/* Returns whether the run passed a comparison by force, and so proves nothing. */
bool checksums_end_run(const struct patch *patch, uint32_t mutated, const struct run *run);

const struct observation *checksums_observed(uint32_t *count);
/* The side that is more likely to be the one in the input. */
int checksum_stored_side(const struct checksum *checksum);
void checksum_note_repair(struct checksum *checksum, bool has_worked, bool had_find);
/* Whether the last run has failed a checksum that has been neither repaired nor given up yet. */
bool checksums_await_repair(void);
