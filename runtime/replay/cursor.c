/* Walking the mapped log. */
#include "replay/cursor.h"

#include "base/plan.h"
#include "base/report.h"
#include "base/sys.h"
#include "model/ipc/semaphores.h"

/* Log pages this far behind the cursor are dropped from memory, so a long replay stays small. */
#define RESIDENT_LIMIT (32 * 1024 * 1024UL)

struct cursor cursor;
static uint64_t resident_from = LOG_ADDRESS;

void cursor_start(void)
{
    require(sys(mmap, LOG_ADDRESS, plan->log_size + PAGE, PROT_READ,
                MAP_PRIVATE | MAP_FIXED_NOREPLACE, plan->log_fd, 0),
            "map the recording");
    sys(close, plan->log_fd);
    cursor = (struct cursor){.next = (const struct event *)LOG_ADDRESS};
}

void cursor_enter_recording(uint64_t start)
{
    cursor = (struct cursor){.next = (const struct event *)(LOG_ADDRESS + start), .start = start};
    resident_from = ROUND_DOWN(LOG_ADDRESS + start, PAGE);
}

const struct event *log_end(void)
{
    return (const struct event *)(LOG_ADDRESS + plan->log_size);
}

static void step(void)
{
    if (cursor.next->kind == EVENT_STORES && !cursor.stores)
        cursor.stores = cursor.next;
    if (semaphores_are_changed_by(cursor.next))
        semaphores_follow(cursor.next);
    cursor.next = event_next(cursor.next);
    uint64_t passed = ROUND_DOWN((uint64_t)cursor.next, PAGE);
    if (passed - resident_from > RESIDENT_LIMIT) {
        sys(madvise, resident_from, passed - resident_from, MADV_DONTNEED);
        resident_from = passed;
    }
}

const struct event *cursor_peek(void)
{
    for (; cursor.next < log_end() && cursor.next->size; step())
        if (cursor.next->process == cursor.process && cursor.next->kind != EVENT_UNFINISHED)
            return cursor.next;
    return NULL;
}

void cursor_advance(void)
{
    cursor.time = cursor.next->time;
    step();
    cursor.index++;
}

void cursor_enter_child(uint32_t process)
{
    cursor.process = process;
    cursor.index = 0;
}
