/* Every tunable of the heap checker. */
#pragma once

/* A block has at least this much poison on either side, and a large one more. */
#define NARROWEST_ZONE 16UL
#define WIDEST_ZONE 512UL
#define BLOCK_TO_ZONE_RATIO 8
/* Of a freed block only the start is poisoned: each page costs a copy between fuzzed runs. */
#define FREED_POISON_LIMIT (16 * 1024UL)

/* The same goes for filling a fresh block, to find reads of uninitialised memory. */
#define FILL_LIMIT (64 * 1024UL)

/* A freed block is used again once this much has been freed after it. */
#define QUARANTINE_SIZE (4 * 1024 * 1024UL)
/* No block counts for more than this, so that one cannot empty the quarantine. */
#define QUARANTINE_CHARGE_LIMIT (QUARANTINE_SIZE / 16)
/* realloc moves every block up to this size, which shows stale pointers. Larger ones stay where
 * they fit, or else growing one in small steps would take quadratic time. */
#define ALWAYS_MOVED 4096

/* A larger slot is a mapping of its own. */
#define LARGEST_HEAP_SLOT (4 * 1024 * 1024UL)
#define HEAP_STEP (128 * 1024UL)
/* The tables for these are reserved at once, and have to fit the memory cap of a fuzzed run. */
#define HEAP_LIMIT (16UL << 30)
#define BLOCK_LIMIT (1U << 24)
#define MAPPED_BLOCK_LIMIT 65536

#define FRAME_LIMIT 12
#define TRACE_SPACE (64 * 1024 * 1024UL)
/* Without traces, one caller's blocks are told apart by stack depth, into this many groups. */
#define DEPTH_GROUPS 16
