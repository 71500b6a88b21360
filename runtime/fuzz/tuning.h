/* Every tunable of the fuzzer. */
#pragma once
#include "include/basics.h"

/* A round replays the recording once and divides its time among the snapshot points. Rounds start
 * short, so every input is tried early, and grow so that replay and fork cost little. */
#define SHORTEST_ROUND (100 * MILLISECOND)
#define LONGEST_ROUND (2 * SECOND)
#define ROUND_SHARE_OF_AGE 8
#define ROUND_TO_REPLAY_RATIO 10
/* A snapshot point accumulates energy (fuzzing time) until a batch of runs is worth a fork. */
#define SHORTEST_BATCH (10 * MILLISECOND)
/* An executor's first run faults in the hot set, so a batch also lasts this many first runs. */
#define BATCH_TO_WARM_UP_RATIO 16
/* But not longer than this share of the campaign so far, if that leaves it this many. */
#define BATCH_SHARE_OF_AGE 8
#define LEAST_BATCH_TO_WARM_UP_RATIO 4
/* Sources other than the main input get between these percentages of the time and of the runs,
 * depending on how often they find new coverage. */
#define OTHERS_LEAST_PERCENT 15
#define OTHERS_MOST_PERCENT 30
/* A snapshot point tries forking if restoring takes this long, and a third of a run. */
#define FORK_TIME (300 * MICROSECOND)
/* Persistent mode is given up if over one repeated run in this many takes another path. */
#define UNSTABLE_REPEAT_ODDS 8
/* A call is an exit point once this many new corpus entries in a row have done nothing new after
 * it. Runs end there only if whole ones take this long. A fault may show only in the teardown, so
 * whole runs keep this share of each batch. */
#define EXIT_POINT_STREAK 16
#define SHORTEST_RUN_TO_CUT (30 * MICROSECOND)
#define WHOLE_RUNS_SHARE 4
/* Where the unchanged run starts no process, mutated runs that do may use 1/DETACHED_SHARE of the
 * time, and this much more. */
#define DETACHED_SHARE 4
#define DETACHED_ADVANCE (500 * MILLISECOND)
/* A way to make runs that is the slower one is tried again after at most two to this many batches.
 */
#define RETRIAL_DOUBLINGS 4
/* One batch in this many starts with an incremental snapshot, taken inside an entry's run. */
#define INCREMENTAL_ODDS 3
/* A snapshot point's energy is divided by the penalty while over 1 in ODDS runs is inconclusive. */
#define INCONCLUSIVE_ODDS 8UL
#define INCONCLUSIVE_PENALTY 8
/* A snapshot point that keeps finding new coverage gets up to this many times its share. */
#define YIELD_BOOST 8
/* A repeatable campaign uses a virtual clock: the cost of a run, and of each block of its trace. */
#define NOMINAL_RUN (10 * MICROSECOND)
#define NOMINAL_BLOCK (MICROSECOND / 2)
/* And what a run adds that goes on through a fork or an exec. */
#define NOMINAL_TREE (500 * MICROSECOND)

/* A harness's own crossover makes one run in so many. Its mutator is called again with these odds.
 */
#define CUSTOM_SPLICE_ODDS 8
#define CUSTOM_STACKING_ODDS 3

/* A stage mutates one corpus entry for this many runs, or for this long. */
#define RUNS_PER_STAGE 256
#define STAGE_TIME (2 * MILLISECOND)
/* One stage in this many mutates an entry of a later snapshot point, if one is found within this
 * many tries. */
#define LATER_ENTRY_ODDS 6
#define LATER_ENTRY_TRIES 16
/* One stage in this many splices with an entry of another world, if one runs the same program. */
#define OTHER_WORLD_ODDS 3
/* One in this many runs changes a second message. */
#define SECOND_MESSAGE_ODDS 8
/* One run in this many drops, repeats or swaps messages instead of mutating bytes. */
#define REARRANGING_ODDS 64
/* And one in this many inserts a message after that of a peer. */
#define INSERTING_ODDS 24
/* How many of the messages that a run read are remembered as targets for mutation. */
#define TARGET_LIMIT 64
/* The most messages that --depth can allow. */
#define CHANGE_LIMIT 64
#define MESSAGE_SIZE_LIMIT (16UL << 20)
#define QUEUE_SPACE (4UL << 30)
/* To measure stability, each new corpus entry is run again, as is one in this many other runs. */
#define REPEAT_ODDS 4096

/* Without --timeout, a run may take this many times as long as the unchanged one. */
#define TIMEOUT_FACTOR 10
#define SHORTEST_TIMEOUT (20 * MILLISECOND)
#define BASELINE_TIMEOUT (60 * SECOND)
/* An executor is killed as stuck once a run has used twice its timeout plus this much CPU time. */
#define STUCK_TIME (500 * MILLISECOND)
/* Without --timeout, imported inputs (seeds, an earlier queue) get this many times the timeout. */
#define IMPORT_PATIENCE 4
/* The same crash is reported this many times, in case its first inputs do not reproduce it. */
#define REPORTS_PER_FAULT 3

/* Cmplog takes one extra, slower run per entry, and may use 1/CMPLOG_SHARE of the time. */
#define CMPLOG_SHARE 8
/* An entry gets up to this many, as long as each gives all the replacements that there is room for.
 */
#define CMPLOG_RUNS 4
/* Unchanged runs may take this much more, so that they come first. */
#define CMPLOG_ADVANCE (250 * MILLISECOND)
#define CMPLOG_SLOWDOWN 20
#define NOMINAL_CMPLOG_RUN (4 * MILLISECOND)
/* A message with this many bytes of padding is colorized first, with at most this many runs and
 * this much time. */
#define LEAST_PADDING 8
#define COLORIZATION_RUNS 48
#define LARGEST_TO_COLORIZE 65536
#define COLORIZATION_TIME (4 * MILLISECOND)
/* A comparison is logged this many times per run, or until this many in a row match no input. */
#define HITS_PER_COMPARISON 128
#define MISSES_PER_COMPARISON 4
/* An operand is replaced in this many places of the input. Retries try more, up to the second. */
#define PLACES_PER_REPLACEMENT 4
#define PLACES_PER_RETRY 64
#define RETRIES_PER_ENTRY 128
#define REPLACEMENT_LIMIT 2048
/* Trying the replacements may use 1/REPLACEMENT_SHARE of the time. */
#define REPLACEMENT_SHARE 4
/* Finding and trying the detectors' payloads may use 1/PAYLOAD_SHARE of the time, and this more. */
#define PAYLOAD_SHARE 16
#define PAYLOAD_ADVANCE (200 * MILLISECOND)
/* Inputs wait for them in this many lists, by how many others have reached their call. */
#define PAYLOAD_QUEUES 8
#define SEARCHED_BYTES MESSAGE_SIZE_LIMIT
/* Beyond this many, only operands of four bytes or more are found, and only once. */
#define INDEXED_BYTES (256 * 1024UL)
/* A cmplog run is cut off after this much work, counted in input positions examined. */
#define STEP_LIMIT 20000000
#define STEPS_PER_COMPARISON 1000

/* An entry is slow if it takes this many times as long as the mean run. It gets no deterministic
 * stage, and the replacements of all such entries may use 1/SLOW_ENTRY_SHARE of the time. */
#define SLOW_ENTRY_RATIO 12
#define SLOW_ENTRY_SHARE 32

/* The deterministic stage may use 1/DETERMINISTIC_SHARE of the time, and less if it finds less than
 * havoc. It looks for the bytes of an entry that matter with at most this many runs. */
#define DETERMINISTIC_SHARE 4
#define INVERSIONS_PER_ENTRY 1024

/* The most comparisons that can be suspected of being checksums, and the most hits that a run logs.
 */
#define CHECKSUM_LIMIT 1024
#define OBSERVATION_LIMIT 128
/* After a cmplog run, this many bytes of input may be searched for the values of suspects. */
#define NOMINATION_BYTES (8L << 20)
/* A comparison of two random values is a suspect too, if a run has this few hits of it. */
#define DIGEST_HITS 2
/* A suspect is dropped after this many hits, unless so many runs have given it a new value. */
#define TRIAL_HITS 2048
#define NEW_VALUES_TO_PROVE 8
#define CHECKSUM_HITS_PER_RUN 2048
/* One run in this many forces no checksum. One that was never repaired is forced in only half. */
#define UNFORCED_ODDS 8
#define REPAIR_RUNS 6
/* A checksum that has never been repaired is given up, and reported, once that has lost this many
 * finds. With no finds behind it, it is given up in silence after the second number of failures. */
#define FAILURES_AT_WALL 16
#define FAILURES_TO_GIVE_UP 1024

/* The runs that look for memory that threads share may use 1/SHARING_SHARE of the time, and this
 * much more. An entry gets this many. */
#define SHARING_SHARE 8
#define SHARING_ADVANCE (500 * MILLISECOND)
#define SHARING_RUNS 3
#define NOMINAL_SHARING_RUN (20 * MILLISECOND)
/* The first follows each instruction for this many hits in each thread, and each further one for
 * two to this many times as many. */
#define FIRST_SHARING_HITS 8
#define SHARING_HIT_DOUBLINGS 3
/* Such a run logs this many accesses at most, and gets this much time beyond the usual timeout. */
#define SHARING_TRAP_LIMIT 100000
#define SHARING_TIME (3 * SECOND)
/* How many change points of each kind it keeps, and the odds of each kind. */
#define CHANGE_POINTS_OF_KIND 2048
#define CHANGE_POINT_SHARES {16, 4, 4, 3, 1}
/* The most lines that the mutator gives a schedule. */
#define MOST_SWITCHES 6
/* But one schedule in this many has the same line for each thread. */
#define ALL_THREADS_ODDS 16
/* And in one of this many, two threads take turns access by access. */
#define ALTERNATION_ODDS 6
/* If the model's own order of threads gives a fault, this many runs look for an order that does
 * not. */
#define RUNS_TO_FIND_ORDER 50000
/* The latest hit of an instruction that it tries. One that is n times CHEAP_HITS is tried n times
 * as seldom. */
#define LATEST_HIT 2048
#define CHEAP_HITS 32

/* One mutation in this many swaps a keyword or changes a record, if the message has one. */
#define STRUCTURE_ODDS 6
#define KEYWORD_TRIES 4
/* An operator that finds nothing keeps one in this many of its runs. Its record fades by half
 * whenever any has made so many. */
#define LEAST_OPERATOR_SHARE 6
#define OPERATOR_MEMORY 65536

/* How many bytes of a run's output are examined, and how many corpus entries a snapshot point may
 * keep only because their output is new. */
#define OUTPUT_LIMIT 512
#define OUTPUT_FIND_LIMIT 128
/* How many of a run's replies to its peers count as states. */
#define STATE_LIMIT 32

/* Large inputs are slow and hard to mutate well, so most runs let a message grow only a little. */
#define USUAL_GROWTH 32
#define FULL_GROWTH_ODDS 32

/* An edit is chosen up to this many times more or less often than at first, by its rewards. Each
 * starts with so many, they fade once each has so many, and the odds are worked out so often. */
#define CHOICE_SPREAD 6
#define CHOICE_HEAD_START 32
#define CHOICE_MEMORY 256
#define RUNS_PER_ODDS 1024
/* A new edge is worth this many new hit counts. */
#define EDGE_REWARD 4
/* This many of a message's first bytes tell whether it is text. */
#define TEXT_SAMPLE 32
/* Trimming tries this many cuts in a message that has grown, or until so many in a row fail. They
 * may be 1/CUTTING_SHARE of all runs. */
#define CUTS_PER_ENTRY 48
#define MISSED_CUTS 8
#define CUTTING_SHARE 8
#define LARGEST_TO_CUT 16384

/* An entry's time is divided by this once smaller entries cover all of its edges. */
#define SUPERSEDED_PRICE 128
/* When entries are compared by size, each changed message adds this many bytes. */
#define CHANGE_COST 16
/* One run in this many is sampled, to tell rare edges from common ones. */
#define SAMPLING_ODDS 128
#define RARE_ODDS 256
#define COMMON_ODDS 16
/* The scheduler compares this many entries to choose one, or occasionally picks one at random. */
#define NEWEST_SCANNED 16
#define ENTRIES_SCANNED 128
#define ANY_ENTRY_ODDS 16
