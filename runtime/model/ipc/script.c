/* A run is compared with the recording by its shared memory, and by a hash of the calls that
 * another process could notice. */
#include "model/ipc/script.h"

#include "base/arena.h"
#include "base/guest.h"
#include "model/fs/descriptors.h"
#include "model/ipc/semaphores.h"
#include "model/ipc/stores.h"
#include "model/proc/tree.h"
#include "model/sched/wait.h"

/* Each comparison reads all of the shared memory. */
#define LARGEST_COMPARED (256 * 1024UL)
#define SEGMENT_LIMIT 64
/* A run that has differed this often will hardly come back. */
#define MISMATCH_LIMIT 4
/* The recording may have polled where the run has not. */
#define CALLS_AHEAD 4096

/* As they were when the process left the recording. */
static struct {
    struct mapping list[SEGMENT_LIMIT];
    size_t count, size;
    uint32_t process;
    bool has_sharers;
    uint8_t *actual, *recorded; /* room for all of their bytes, end to end */
} segments;

static struct {
    const struct event *next;   /* the stores before it have been applied */
    const struct event *change; /* the first from there on that is another process's, or NULL */
    uint8_t *memory;            /* what the segments held at next; NULL once comparing has ended */
    uint64_t calls;             /* the sum of the hashes of the run's calls since then */
    uint32_t call_count, mismatches;
    bool omits_descendants;
} script PROGRAM_STATE;

#define FOR_EACH_SEGMENT(each)                                                                     \
    for (const struct mapping *each = segments.list; each < segments.list + segments.count; each++)

static uint32_t process_of(const struct event *event)
{
    return event->kind == EVENT_STORES ? event->args[0] : event->process;
}

/* Whether the model runs that process itself. */
static bool is_replaced(uint32_t process)
{
    for (const struct world *world = plan->worlds; world < plan->worlds + plan->world_count;
         world++)
        if (world->lineage[world->generations - 1] == process &&
            world->log_start == kernel.first_world->log_start)
            return tree_replaces(world->pid);
    return false;
}

static bool stores_to_segments(const struct event *event)
{
    struct bytes bytes;
    FOR_EACH_PART(part, event)
        FOR_EACH_SEGMENT(segment)
    if (stores_place(segment, part, &bytes) && bytes.size)
        return true;
    return false;
}

static bool is_change(const struct event *event)
{
    bool changes = event->kind == EVENT_STORES
                       ? stores_to_segments(event)
                       : semaphores_are_changed_by(event) && semaphores_exist();
    return changes && process_of(event) != segments.process &&
           !(script.omits_descendants && is_replaced(process_of(event)));
}

static void move_to(const struct event *next)
{
    script.next = next, script.change = NULL;
    FOR_EACH_EVENT(event, next)
    {
        if (is_change(event)) {
            script.change = event;
            return;
        }
    }
}

static bool read_segments(uint8_t *to)
{
    FOR_EACH_SEGMENT(segment)
    {
        const struct mapping *now = mappings_at(segment->start);
        if (!now || now->segment != segment->segment ||
            !guest_copy(to, (void *)segment->start, segment->end - segment->start))
            return false;
        to += segment->end - segment->start;
    }
    return true;
}

bool script_start(const struct event *next)
{
    bool is_whole = true;
    segments.process = kernel.world->lineage[kernel.world->generations - 1];
    FOR_EACH_MAPPING(piece, 0, RUNTIME_START) {
        if (!piece.segment || (piece.is_read_only && !piece.has_sharers))
            continue;
        segments.has_sharers |= piece.has_sharers;
        is_whole = segments.count < SEGMENT_LIMIT;
        segments.count += is_whole;
        segments.list[segments.count - 1] = piece;
        segments.size += piece.end - piece.start;
    }
    if (plan->process_count < 2 || (!segments.count && !semaphores_exist()))
        return false;
    move_to(next);
    if (is_whole && segments.size <= LARGEST_COMPARED) {
        segments.actual = arena_private(segments.size);
        segments.recorded = arena_private(segments.size);
        script.memory = arena_state(segments.size);
        script.memory = script.memory && read_segments(script.memory) ? script.memory : NULL;
    }
    return script_has_others();
}

static bool sends_data(long number)
{
    return number == SYS_write || number == SYS_writev || number == SYS_pwrite64 ||
           number == SYS_pwritev || number == SYS_pwritev2 || number == SYS_sendto ||
           number == SYS_sendmsg || number == SYS_sendmmsg;
}

static bool changes_semaphores(long number)
{
    return number == SYS_semop || number == SYS_semtimedop;
}

/* 0 for a call that no other process would notice. Its data is hashed apart. */
static uint64_t hash_of_call(const struct call *call, bool is_to_console)
{
    const uint64_t *args = call->args;
    long number = call->number;
    if (number == SYS_kill || number == SYS_tgkill || number == SYS_rt_sigqueueinfo)
        return hash_step(hash_step(number, (uint32_t)args[0]), (uint32_t)args[1]);
    if (number == SYS_semctl)
        return hash_step(hash_step(number, (uint32_t)args[1]), (uint32_t)args[2]);
    if (number == SYS_fork || number == SYS_vfork || number == SYS_clone)
        return hash_step(number, 1);
    bool is_noticed = (sends_data(number) && !is_to_console) || changes_semaphores(number);
    return is_noticed ? hash_step(number, (uint32_t)args[0]) : 0;
}

static bool is_data(const struct call *call, const struct part *part)
{
    return (sends_data(call->number) || changes_semaphores(call->number)) && part->argument == 1 &&
           part_direction(part) == DIRECTION_OUT && part_shape(part) <= SHAPE_MESSAGE_DATA;
}

static uint64_t hash_bytes(uint64_t hash, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = hash_step(hash, bytes[i]);
    return hash;
}

static uint64_t hash_of_event(const struct event *event)
{
    struct call call = event_call(event);
    uint64_t hash = event->kind != EVENT_CALL || is_error(event->result)
                        ? 0
                        : hash_of_call(&call, event->flags & (EVENT_TO_STDOUT | EVENT_TO_STDERR));
    FOR_EACH_PART(part, event)
        if (hash && is_data(&call, part))
            hash = hash_bytes(hash, part_bytes(part).data, part->size);
    return hash;
}

struct hashing {
    const struct call *call;
    uint64_t hash;
};

static void hash_part(void *context, const struct part *part, const void *kept)
{
    struct hashing *hashing = context;
    uint8_t bytes[256];
    for (size_t done = 0, size; !kept && is_data(hashing->call, part) && done < part->size;
         done += size) {
        size = MIN(sizeof bytes, part->size - done);
        if (!part_fetch(hashing->call, part, done, bytes, size))
            return;
        hashing->hash = hash_bytes(hashing->hash, bytes, size);
    }
}

void script_note_call(const struct call *call)
{
    static const struct before nothing;
    script.call_count++;
    if (!script.memory || call->result < 0)
        return;
    const struct file *file = sends_data(call->number) ? descriptor_find(call->args[0]) : NULL;
    struct hashing hashing = {call, hash_of_call(call, file && file->console)};
    if (hashing.hash)
        parts_visit(call, &nothing, hash_part, &hashing);
    script.calls += hashing.hash;
}

/* Applies the stores to segments.recorded. Returns how many more bytes then differ from the run's.
 */
static long store_recorded(const struct event *event)
{
    long more = 0;
    size_t base = 0;
    FOR_EACH_SEGMENT(segment)
    {
        FOR_EACH_PART(part, event) {
            struct bytes bytes;
            uint64_t address = stores_place(segment, part, &bytes);
            for (size_t i = 0, at = base + address - segment->start; address && i < bytes.size;
                 i++, at++) {
                more -= segments.recorded[at] != segments.actual[at];
                segments.recorded[at] = bytes.data[i];
                more += segments.recorded[at] != segments.actual[at];
            }
        }
        base += segment->end - segment->start;
    }
    return more;
}

static long count_differences(void)
{
    long count = 0;
    for (size_t page = 0; page < segments.size; page += PAGE) {
        bool differs = memcmp(segments.recorded + page, segments.actual + page, PAGE);
        for (size_t at = page; differs && at < page + PAGE; at++)
            count += segments.recorded[at] != segments.actual[at];
    }
    return count;
}

static void take_turn(const struct event *end)
{
    stores_apply(script.next, end);
    for (const struct event *event = script.next; event < end; event = event_next(event))
        if (event->process != segments.process && semaphores_are_changed_by(event))
            semaphores_follow(event);
    script.calls = script.call_count = script.mismatches = 0;
    read_segments(script.memory);
    move_to(end);
}

/* Looks for a place in the log up to which the process had done just what the run has. */
static enum script_step find_turn(uint64_t time)
{
    const struct event *end = NULL;
    long differences = count_differences();
    uint64_t calls = 0, calls_left = 2UL * script.call_count + CALLS_AHEAD;
    bool has_matched = !differences && !script.calls;
    FOR_EACH_EVENT(event, script.next)
    {
        bool is_own = process_of(event) == segments.process;
        if (event->kind == EVENT_UNFINISHED)
            continue;
        if ((end && is_own) || (has_matched && (!script.change || script.change->time > time)) ||
            (event->time > time && (has_matched || !is_own)) ||
            (is_own && event->kind == EVENT_CALL && !calls_left--))
            break;
        if (is_own && event->kind == EVENT_STORES)
            differences += store_recorded(event);
        calls += is_own ? hash_of_event(event) : 0;
        if (differences || calls != script.calls)
            continue;
        has_matched = true;
        end = script.change && event >= script.change ? event_next(event) : NULL;
    }
    if (end)
        take_turn(end);
    return end ? SCRIPT_ADVANCED : has_matched ? SCRIPT_KEPT : SCRIPT_LEFT;
}

enum script_step script_advance(uint64_t time)
{
    /* The processes that the model runs are not compared. */
    if (kernel.tree_began || (script.memory && !read_segments(segments.actual)))
        script.memory = NULL;
    if (!script.memory)
        return SCRIPT_LEFT;
    memcpy(segments.recorded, script.memory, segments.size);
    enum script_step step = find_turn(time);
    if (step == SCRIPT_LEFT && ++script.mismatches == MISMATCH_LIMIT)
        script.memory = NULL;
    return step;
}

uint64_t script_next_change(void)
{
    if (kernel.tree_began && !script.omits_descendants) {
        script.omits_descendants = true;
        move_to(script.next);
    }
    return script.change ? script.change->time : FOREVER;
}

bool script_has_others(void)
{
    return segments.has_sharers || script_next_change() != FOREVER;
}
