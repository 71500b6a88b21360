/* A hash table of stacks. */
#include "guest/heap/traces.h"

#include "guest/heap/blocks.h"
#include "guest/heap/tuning.h"
#include "guest/heap/unwind.h"

#define BUCKETS 16384
/* Marks a trace number that only identifies the caller, and has no frames. */
#define UNTRACED (1U << 28)

struct trace {
    uint64_t hash;
    uint32_t next, count;
    uint64_t frames[FRAME_LIMIT];
};

static struct {
    struct trace *all;
    uint32_t count;
    uint32_t buckets[BUCKETS];
} traces;

void traces_start(void)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    traces.all = traces.all ?: mmap(NULL, TRACE_SPACE, PROT_READ | PROT_WRITE, flags, -1, 0);
}

static uint32_t intern(const struct trace *trace)
{
    uint32_t *bucket = &traces.buckets[trace->hash % BUCKETS], number = *bucket;
    while (number && traces.all[number].hash != trace->hash)
        number = traces.all[number].next;
    if (number || traces.count + 1 == TRACE_SPACE / sizeof *trace)
        return number;
    traces.all[number = ++traces.count] = *trace;
    traces.all[number].next = *bucket;
    return *bucket = number;
}

uint32_t trace_take(struct frame caller)
{
    if (!traces.all)
        traces_start();
    if (checker.is_unread || traces.all == MAP_FAILED) {
        uint64_t group = hash_step(0, caller.rsp) % DEPTH_GROUPS;
        return UNTRACED | hash_step(group, caller.return_address) % UNTRACED;
    }
    struct trace trace;
    trace.hash = trace.count = trace.next = 0;
    do {
        trace.frames[trace.count++] = caller.return_address;
        trace.hash = hash_step(trace.hash, caller.return_address);
    } while (trace.count < FRAME_LIMIT && unwind_step(&caller));
    blocks_lock();
    uint32_t number = intern(&trace);
    blocks_unlock();
    return number;
}

unsigned trace_frames(uint32_t trace, const uint64_t **frames)
{
    if (!trace || trace & UNTRACED)
        return 0;
    *frames = traces.all[trace].frames;
    return traces.all[trace].count;
}
