/* A sliding window on the log file, and the encoding of events. */
#include "record/log.h"

#include <linux/falloc.h>

#include "base/arena.h"
#include "base/guest.h"
#include "base/plan.h"
#include "base/report.h"
#include "base/sys.h"
#include "intercept/thread.h"

/* A short-lived process maps little; a busy one seldom has to move its window. */
#define FIRST_WINDOW (64 * 1024UL)
#define LARGEST_WINDOW (8 * 1024 * 1024UL)

struct log event_log;

static struct {
    struct log_header *header;
    uint64_t start, size;
    struct part *next_part;
} window;

static void deliver_to_log(enum report_kind kind, struct bytes text)
{
    log_event((struct event){.kind = kind == REPORT_FAILURE ? EVENT_FAILURE : EVENT_WARNING}, &text,
              1);
}

void log_open(int fd, uint32_t process)
{
    event_log = (struct log){.fd = fd, .process = process};
    window.header = arena_file(PAGE, fd, plan->log_offset - PAGE);
    report_redirect(deliver_to_log);
}

uint32_t log_new_process(void)
{
    return __atomic_add_fetch(&window.header->process_count, 1, __ATOMIC_RELAXED);
}

static void move_window(uint64_t offset, size_t needed)
{
    if (window.size)
        sys(munmap, LOG_ADDRESS, window.size);
    window.start = ROUND_DOWN(offset, PAGE);
    window.size = MAX(MIN(window.size * 2, LARGEST_WINDOW), FIRST_WINDOW);
    window.size = MAX(window.size, ROUND_UP(needed, PAGE) + PAGE);
    uint64_t position = plan->log_offset + window.start;
    /* Allocates blocks first: a full disk, or a write past the end of the file, would be SIGBUS. */
    long result = offset + needed > plan->log_size ? -EFBIG : -EINTR;
    window.size = result == -EFBIG ? 0 : MIN(window.size, plan->log_size - window.start);
    while (result == -EINTR)
        result = sys(fallocate, event_log.fd, FALLOC_FL_KEEP_SIZE, position, window.size);
    if (!result || result == -EOPNOTSUPP)
        result = sys(mmap, LOG_ADDRESS, window.size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                     event_log.fd, position);
    if (is_error(result)) {
        window.header->error = -result;
        sys_exit(STATUS_FAILURE);
    }
}

struct event *log_begin(size_t parts_size)
{
    size_t size = sizeof(struct event) + parts_size;
    uint64_t offset = __atomic_fetch_add(&window.header->size, size, __ATOMIC_RELAXED);
    if (offset + size > window.start + window.size)
        move_window(offset, size);
    struct event *event = (void *)LOG_ADDRESS + (offset - window.start);
    event->size = size;
    event->process = event_log.process;
    event->thread = current ? current->id : 0;
    window.next_part = (struct part *)(event + 1);
    return event;
}

void *log_add(struct part part)
{
    struct part *place = window.next_part;
    *place = part;
    window.next_part = (struct part *)part_next(place);
    return place + 1;
}

void log_finish(struct event *event, enum event_kind kind)
{
    event_log.events++;
    event_log.turns += kind != EVENT_INSTRUCTION;
    event->time = sys_now();
    __atomic_store_n(&event->kind, kind, __ATOMIC_RELEASE);
}

uint64_t log_offset(const void *inside)
{
    return window.start + ((uint64_t)inside - LOG_ADDRESS);
}

const struct event *log_event(struct event fields, const struct bytes *parts, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += log_part_size(parts[i].size);
    struct event *event = log_begin(size);
    event->flags = fields.flags;
    event->number = fields.number;
    event->result = fields.result;
    memcpy(event->args, fields.args, sizeof event->args);
    for (size_t i = 0; i < count; i++) {
        void *place = log_add((struct part){.size = parts[i].size, .argument = i});
        guest_copy(place, parts[i].data, parts[i].size);
    }
    log_finish(event, fields.kind);
    return event;
}

/* Another process may change shared memory between measuring the parts and copying them, so
 * the list is made once. */
struct part_list {
    size_t count, size;
    struct part parts[4 * VECTOR_LIMIT + 8];
    const void *kept[4 * VECTOR_LIMIT + 8];
};

static void list_part(void *context, const struct part *part, const void *kept)
{
    struct part_list *list = context;
    list->parts[list->count] = *part;
    list->kept[list->count++] = kept;
    list->size += log_part_size(part->size);
}

struct event *log_call(enum event_kind kind, uint8_t flags, const struct call *call,
                       const struct before *before)
{
    static struct part_list list;
    list.count = list.size = 0;
    if (call->result != -EFAULT)
        parts_visit(call, before, list_part, &list);
    struct event *event = log_begin(list.size);
    event->flags = flags;
    event->number = call->number;
    event->result = call->result;
    memcpy(event->args, call->args, sizeof event->args);
    for (size_t i = 0; i < list.count; i++) {
        const struct part *part = &list.parts[i];
        void *place = log_add(*part);
        if (list.kept[i])
            memcpy(place, list.kept[i], part->size);
        else
            part_fetch(call, part, 0, place, part->size);
    }
    log_finish(event, kind);
    return event;
}

void log_memory(const void *address, size_t size)
{
    struct event event = {.kind = EVENT_MEMORY, .args = {(uint64_t)address, size}};
    log_event(event, &(struct bytes){address, size}, 1);
}
