/* Every tunable of the fuzzer. */
#pragma once
#include "include/basics.h"

/* A round walks the recording once and shares its time among the snapshot points. Rounds start
 * short, so that every input is tried early, and grow so that walking and forking cost little. */
#define SHORTEST_ROUND (100 * MILLISECOND)
#define LONGEST_ROUND (2 * SECOND)
#define ROUND_SHARE_OF_AGE 8
#define ROUND_TO_REPLAY_RATIO 10
/* A snapshot point saves up its share until a batch is worth a fork. */
#define SHORTEST_BATCH (10 * MILLISECOND)
/* An executor's first run faults in the hot set, so a batch also lasts this many first runs. */
#define BATCH_TO_WARM_UP_RATIO 16
/* One batch in this many starts with a snapshot taken inside an entry's run. */
#define INCREMENTAL_ODDS 3
/* A snapshot point gets this much less while more than one of so many runs is inconclusive. */
#define INCONCLUSIVE_ODDS 8UL
#define INCONCLUSIVE_PENALTY 8
/* A snapshot point that keeps finding new coverage gets up to this many times its share. */
#define YIELD_BOOST 8
/* When the campaign has to be repeatable, a run counts for this, and each block of its trace too.
 */
#define NOMINAL_RUN (10 * MICROSECOND)
#define NOMINAL_BLOCK (MICROSECOND / 2)

/* An entry is mutated for this many runs, or this long, before another is chosen. */
#define RUNS_PER_STAGE 256
#define STAGE_TIME (2 * MILLISECOND)
/* One stage in this many goes to an entry of a later snapshot point, if one is found in so many
 * tries. */
#define LATER_ENTRY_ODDS 6
#define LATER_ENTRY_TRIES 16
/* One in this many runs changes a second message. */
#define SECOND_MESSAGE_ODDS 8
/* One in this many drops, repeats or swaps messages instead. */
#define REARRANGING_ODDS 64
/* How many of the messages that a run read are remembered as targets. */
#define TARGET_LIMIT 64
/* The most messages that --depth can allow. */
#define CHANGE_LIMIT 64
#define MESSAGE_SIZE_LIMIT (1024 * 1024UL)
#define QUEUE_SPACE (4UL << 30)
/* Every run with new coverage is repeated to measure stability, and one in this many others. */
#define REPEAT_ODDS 4096

/* Without --timeout, a run may take this many times as long as the unchanged one. */
#define TIMEOUT_FACTOR 10
#define SHORTEST_TIMEOUT (20 * MILLISECOND)
#define BASELINE_TIMEOUT (60 * SECOND)
/* An executor that has begun no run for this long, beyond the timeout, has been wrecked. */
#define STUCK_TIME (500 * MILLISECOND)
/* What is imported may take this many times as long again. */
#define IMPORT_PATIENCE 4
/* A fault is reported this often, in case its first inputs do not confirm. */
#define REPORTS_PER_FAULT 3

/* Watching an entry's comparisons takes a run of its own, and may take this share of the time. */
#define CMPLOG_SHARE 8
#define CMPLOG_SLOWDOWN 20
#define NOMINAL_CMPLOG_RUN (4 * MILLISECOND)
/* A comparison is watched this often in a run, or until it has been of no use so often in a row. */
#define HITS_PER_COMPARISON 128
#define MISSES_PER_COMPARISON 4
#define PLACES_PER_REPLACEMENT 4
#define REPLACEMENT_LIMIT 2048
#define SEARCHED_BYTES MESSAGE_SIZE_LIMIT
/* A watched run is cut off after this much work, counted in places of the input looked at. */
#define STEP_LIMIT 20000000
#define STEPS_PER_COMPARISON 1000

/* So much of a run's output is looked at, and so many entries of a snapshot point are kept for it
 * alone.
 */
#define OUTPUT_LIMIT 512
#define OUTPUT_FIND_LIMIT 128

/* Large inputs are slow and hard to mutate well, so most runs let a message grow only a little. */
#define USUAL_GROWTH 32
#define FULL_GROWTH_ODDS 32

/* An entry gets this much less time once each of its edges is taken by a smaller one. */
#define SUPERSEDED_PRICE 32
/* In that, each changed message counts as this many bytes more. */
#define CHANGE_COST 16
/* One run in this many is sampled, to tell rare edges from common ones. */
#define SAMPLING_ODDS 128
#define RARE_ODDS 256
#define COMMON_ODDS 16
/* Choosing an entry looks at this many, or once in a while takes any. */
#define NEWEST_SCANNED 16
#define ENTRIES_SCANNED 128
#define ANY_ENTRY_ODDS 16
