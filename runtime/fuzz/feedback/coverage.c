/* A trace lists a run's nonzero blocks of edge counters. Each count is reduced to one of AFL's
 * eight hit-count buckets, one bit per bucket. */
#include "fuzz/feedback/coverage.h"

#include <immintrin.h>

#include "base/arena.h"
#include "base/plan.h"
#include "base/sys.h"
#include "intercept/thread.h"
#include "load/overlay.h"

#define BLOCK 32

typedef uint8_t block __attribute__((vector_size(BLOCK)));
typedef uint64_t words __attribute__((vector_size(BLOCK)));

struct trace {
    uint32_t count;
    bool is_new;
};

/* Shared, because with --snapshot fork a child collects the trace. */
static struct {
    struct trace *trace;
    uint32_t *places;
    block *blocks, *seen, *seen_in_hangs, *seen_in_partial, *compared;
    uint8_t *flushed; /* the counters of all processes of a run that has several */
    void (*collect)(const struct counters *counters);
} coverage;

/* For each object, in the order of the overlays' list. */
static struct guarded {
    struct counters counters;
    bool *is_written; /* by page */
} guarded[OBJECT_LIMIT];
static size_t guarded_count;

/* For what runs in the middle of the program, whose vector registers are not saved. */
#define NO_VECTORS __attribute__((target("general-regs-only")))
#define INLINE static inline __attribute__((always_inline))

INLINE void add_block(block *source, uint32_t place, words *new_bits)
{
    block n = *source;
    *source = (block){0};
    block from_4 = (block)(n >= 4), from_8 = (block)(n >= 8), from_16 = (block)(n >= 16);
    block from_32 = (block)(n >= 32), from_128 = (block)(n >= 128);
    block ranges = ((n - (block)(n == 3)) & ~from_4) | (from_4 & ~from_8 & 8) |
                   (from_8 & ~from_16 & 16) | (from_16 & ~from_32 & 32) |
                   (from_32 & ~from_128 & 64) | (from_128 & 128);
    *new_bits |= (words)(ranges & ~coverage.compared[place]);
    coverage.blocks[coverage.trace->count] = ranges;
    coverage.places[coverage.trace->count++] = place;
}

INLINE bool any(const words *value)
{
    return (*value)[0] | (*value)[1] | (*value)[2] | (*value)[3];
}

static void collect_baseline(const struct counters *counters)
{
    block *values = (block *)counters->values;
    words new_bits = {0};
    for (uint32_t i = 0; i < (counters->count + BLOCK - 1) / BLOCK; i++)
        if (any((words *)&values[i]))
            add_block(&values[i], counters->first / BLOCK + i, &new_bits);
    coverage.trace->is_new |= any(&new_bits);
}

/* Counters fill whole pages, so reading four blocks at a time stays inside them. */
__attribute__((target("avx2"))) static void collect_avx2(const struct counters *counters)
{
    __m256i *values = (__m256i *)counters->values;
    words new_bits = {0};
    for (uint32_t i = 0; i < (counters->count + BLOCK - 1) / BLOCK; i += 4) {
        __m256i four = values[i] | values[i + 1] | values[i + 2] | values[i + 3];
        if (_mm256_testz_si256(four, four))
            continue;
        for (uint32_t j = i; j < i + 4; j++)
            if (!_mm256_testz_si256(values[j], values[j]))
                add_block((block *)&values[j], counters->first / BLOCK + j, &new_bits);
    }
    coverage.trace->is_new |= any(&new_bits);
}

void coverage_start(void)
{
    coverage.seen = arena_shared(plan->counter_count + PAGE);
    coverage.seen_in_hangs = arena_shared(plan->counter_count + PAGE);
    coverage.seen_in_partial = arena_shared(plan->counter_count + PAGE);
    coverage.collect = vectors_have_avx2() ? collect_avx2 : collect_baseline;
}

void coverage_start_job(void)
{
    size_t size = plan->counter_count + PAGE;
    coverage.trace = arena_shared(sizeof *coverage.trace);
    coverage.places = arena_shared(size / BLOCK * sizeof *coverage.places);
    coverage.blocks = arena_shared(size);
    coverage.flushed = arena_shared(size);
}

void coverage_protect(void)
{
    const struct counters *list = overlay_counters(&guarded_count);
    bool *flags = arena_private(plan->counter_count / PAGE + guarded_count);
    for (size_t i = 0; i < guarded_count; flags += list[i++].count / PAGE + 1) {
        guarded[i] = (struct guarded){list[i], flags};
        sys(mprotect, list[i].values, list[i].count, PROT_READ);
    }
}

bool coverage_on_write_fault(uint64_t address)
{
    for (size_t i = 0; i < guarded_count; i++) {
        uint64_t offset = address - (uint64_t)guarded[i].counters.values;
        if (offset < guarded[i].counters.count) {
            guarded[i].is_written[offset / PAGE] = true;
            return !sys(mprotect, ROUND_DOWN(address, PAGE), PAGE, PROT_READ | PROT_WRITE);
        }
    }
    return false;
}

NO_VECTORS static void visit_written(const struct guarded *object,
                                     void (*visit)(const struct counters *))
{
    struct counters page = object->counters;
    for (uint32_t start = 0; start < object->counters.count; start += PAGE) {
        page.count = MIN(object->counters.count - start, PAGE);
        if (object->is_written[start / PAGE])
            visit(&page);
        page.values += PAGE;
        page.first += PAGE;
    }
}

NO_VECTORS static void visit_counters(void (*visit)(const struct counters *))
{
    size_t count;
    const struct counters *list = overlay_counters(&count);
    for (size_t i = 0; i < count; i++)
        if (i < guarded_count && guarded[i].counters.values == list[i].values)
            visit_written(&guarded[i], visit);
        else
            visit(&list[i]);
}

void coverage_collect(bool is_partial)
{
    coverage.compared = is_partial ? coverage.seen_in_partial : coverage.seen;
    *coverage.trace = (struct trace){0};
    visit_counters(coverage.collect);
}

/* A process that ends flushes while the next one runs. */
NO_VECTORS static void flush(const struct counters *counters)
{
    for (uint32_t at = 0; at < counters->count; at += sizeof(uint64_t)) {
        uint64_t *word = (uint64_t *)(counters->values + at), counts = *word;
        if (counts)
            *word = 0;
        for (uint8_t *sum = coverage.flushed + counters->first + at; counts; counts >>= 8, sum++)
            if ((uint8_t)counts)
                __atomic_fetch_add(sum, counts, __ATOMIC_RELAXED);
    }
}

NO_VECTORS void coverage_flush(bool loses_program)
{
    visit_counters(flush);
    guarded_count *= !loses_program;
}

void coverage_collect_flushed(void)
{
    coverage.compared = coverage.seen;
    *coverage.trace = (struct trace){0};
    coverage.collect(&(struct counters){.values = coverage.flushed, .count = plan->counter_count});
}

uint64_t coverage_hash_of_new(void)
{
    uint64_t hash = 0;
    for (uint32_t i = 0; i < coverage.trace->count; i++) {
        words new_bits = (words)(coverage.blocks[i] & ~coverage.seen[coverage.places[i]]);
        for (int j = 0; j < BLOCK / 8 && any(&new_bits); j++)
            hash = hash_step(hash_step(hash, coverage.places[i]), new_bits[j]);
    }
    return hash;
}

void coverage_visit(void (*visit)(void *context, uint32_t edge, uint8_t bucket), void *context)
{
    for (uint32_t i = 0; i < coverage.trace->count; i++)
        for (int j = 0; j < BLOCK; j++)
            if (coverage.blocks[i][j])
                visit(context, coverage.places[i] * BLOCK + j, coverage.blocks[i][j]);
}

static const uint8_t *counter_of(uint32_t edge)
{
    size_t count;
    for (const struct counters *object = overlay_counters(&count); count--; object++)
        if (edge - object->first < object->count)
            return object->values + (edge - object->first);
    return NULL;
}

void coverage_visit_new_counters(void (*visit)(const uint8_t *counter))
{
    for (uint32_t i = 0; i < coverage.trace->count; i++)
        for (int j = 0; j < BLOCK; j++)
            if (coverage.blocks[i][j] && !coverage.seen[coverage.places[i]][j])
                visit(counter_of(coverage.places[i] * BLOCK + j));
}

uint32_t coverage_size(void)
{
    return coverage.trace->count;
}

bool coverage_is_new(void)
{
    return coverage.trace->is_new;
}

bool coverage_has_new_edge(void)
{
    words found = {0};
    for (uint32_t i = 0; i < coverage.trace->count; i++)
        found |= (words)(coverage.blocks[i] & (block)(coverage.seen[coverage.places[i]] == 0));
    return any(&found);
}

static uint32_t merge_into(block *seen)
{
    uint32_t edges = 0;
    for (uint32_t i = 0; i < coverage.trace->count; i++) {
        uint8_t *old = (uint8_t *)&seen[coverage.places[i]];
        words new_bits = (words)(coverage.blocks[i] & ~seen[coverage.places[i]]);
        for (int j = 0; j < BLOCK && any(&new_bits); j++)
            if (coverage.blocks[i][j])
                edges += !__atomic_fetch_or(&old[j], coverage.blocks[i][j], __ATOMIC_RELAXED);
    }
    return edges;
}

uint32_t coverage_keep(void)
{
    return merge_into(coverage.seen);
}

void coverage_keep_partial(void)
{
    merge_into(coverage.seen_in_partial);
}

bool coverage_keep_hang(void)
{
    return merge_into(coverage.seen_in_hangs);
}

uint64_t coverage_hash(bool with_counts)
{
    uint64_t hash = 0;
    for (uint32_t i = 0; i < coverage.trace->count; i++) {
        words value = (words)(with_counts ? coverage.blocks[i] : (block)(coverage.blocks[i] != 0));
        hash = hash_step(hash, coverage.places[i]);
        for (int j = 0; j < BLOCK / 8; j++)
            hash = hash_step(hash, value[j]);
    }
    return hash;
}
