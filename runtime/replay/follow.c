/* Running a recorded call's handler, and comparing. */
#include "replay/follow.h"

#include "base/arena.h"
#include "base/guest.h"
#include "base/plan.h"
#include "base/report.h"
#include "base/trace.h"
#include "load/mappings.h"
#include "model/fs/descriptors.h"
#include "model/model.h"
#include "model/proc/signals.h"
#include "model/sched/tasks.h"
#include "model/sched/timers.h"
#include "replay/cursor.h"
#include "replay/facts.h"
#include "replay/file_facts.h"

/* Of a larger answer only the start is compared. */
#define JOURNAL_SIZE (256 * 1024UL)

uint32_t follow_disagreements;

/* One of the handler's writes to the program's memory. Its bytes follow. */
struct journal_entry {
    const void *address;
    size_t size;
};

static struct {
    uint8_t *journal;
    size_t journal_size;
    struct call call;
    enum comparison comparison;
    uint32_t index;
    bool has_disagreed;
} state;

static bool is_writable(uint64_t start, uint64_t end)
{
    FOR_EACH_MAPPING(piece, start, end)
        if (!(piece.protection & PROT_WRITE))
            return false;
    return mappings_cover(start, end);
}

static bool store_in_journal(void *to, const void *from, size_t size)
{
    size_t whole = sizeof(struct journal_entry) + ROUND_UP(size, 8);
    if (!is_writable((uint64_t)to, (uint64_t)to + size))
        return false;
    if (state.comparison == COMPARE_ALL && whole <= JOURNAL_SIZE - state.journal_size) {
        struct journal_entry *entry = (void *)state.journal + state.journal_size;
        *entry = (struct journal_entry){to, size};
        memcpy(entry + 1, from, size);
        state.journal_size += whole;
    }
    return true;
}

static void disagree(const struct event *event, const char *format, ...)
{
    if (state.has_disagreed)
        return;
    state.has_disagreed = true;
    follow_disagreements++;
    if (!plan->lists_disagreements)
        return;
    struct text text = {0};
    va_list values;
    text_add(&text, "process %u, event %u: ", cursor.process, state.index);
    trace_event(&text, event);
    text_add(&text, ", but the model ");
    va_start(values, format);
    text_add_list(&text, format, values);
    va_end(values);
    report_text(REPORT_DISAGREEMENT, (struct bytes){(uint8_t *)text.data, text.size});
}

static void disagree_on_result(const struct event *event, long result)
{
    if (result == BLOCKED || result == INCONCLUSIVE)
        disagree(event, result == BLOCKED ? "waits" : "has no answer");
    else if (result < 0 && -result < ERROR_LIMIT && plan->errors[-result])
        disagree(event, "gives -1 %s", plan->errors[-result]);
    else
        disagree(event, "gives %ld", result);
}

/* The event with which the thread's call returns, or NULL. */
static const struct event *return_of(const struct task *task)
{
    for (const struct event *event = cursor.next; event < log_end() && event->size;
         event = event_next(event))
        if (event->process == cursor.process && event->thread == task->thread.id &&
            event->kind != EVENT_UNFINISHED && !event_is_note(event))
            return event->kind == EVENT_CALL ? event : NULL;
    return NULL;
}

/* The log has calls in the order in which they returned. So another thread's call may have taken
 * effect before this one, though it comes later there. */
static void run_others_ahead(const struct call *waiting)
{
    struct task *self = current_task;
    struct outside outside = kernel.outside;
    FOR_EACH_TASK(task) {
        current = &task->thread;
        struct call call = thread_call();
        const struct event *event = task != self && !task->has_result && !task->is_preempted &&
                                            facts_can_wake(&call, waiting)
                                        ? return_of(task)
                                        : NULL;
        if (event && !is_error(event->result)) {
            kernel.outside = (struct outside){.store = store_in_journal};
            facts_limit_transfer(&call, event);
            task->result = model_answer(&call);
            task->has_result = task->result != BLOCKED;
        }
        current = &self->thread;
    }
    kernel.outside = outside;
    state.journal_size = 0;
}

static long answer(const struct call *call, const struct event *event)
{
    struct wait *wait = &current_task->wait;
    if (current_task->has_result)
        return current_task->result;
    if (tasks_are_many() && facts_lack_input(call, event))
        run_others_ahead(call);
    long result = model_answer(call);
    if (result == BLOCKED && tasks_are_many()) {
        run_others_ahead(call);
        result = model_answer(call);
    }
    if (result == BLOCKED && wait->deadline && event->result != -EINTR) {
        wait->deadline = kernel.now;
        result = model_answer(call);
    }
    return result != BLOCKED         ? result
           : wait->done              ? (long)wait->done
           : event->result == -EINTR ? -EINTR
                                     : BLOCKED;
}

static void move_on(const struct event *event, uint32_t index)
{
    kernel.horizon = state.index = index;
    kernel.now = MAX(kernel.now, event->time);
    signals_arrive();
    timers_expire();
}

/* Whether the machine refused the call for a reason of its own. */
static bool was_refused(uint32_t index)
{
    const struct world *world = kernel.world;
    while (kernel.next_refusal < world->refusal_count &&
           world->refusals[kernel.next_refusal].answer.arrival < index)
        kernel.next_refusal++;
    bool is_next = kernel.next_refusal < world->refusal_count &&
                   world->refusals[kernel.next_refusal].answer.arrival == index;
    kernel.next_refusal += is_next;
    return is_next;
}

/* An open that has run ahead may hold the wanted number, and then gets the other. */
static void swap_descriptors(long given, long wanted)
{
    descriptor_renumber(given, wanted);
    FOR_EACH_TASK(task)
        if (task != current_task && task->has_result && task->result == wanted &&
            call_row(task->thread.context.rax)->result_type == ARGUMENT_FD)
            task->result = given;
}

/* Threads race for the lowest free number, and the recorder has taken two of the highest. */
static void settle_descriptor(const struct event *event, long result)
{
    if (is_error(event->result))
        descriptor_close(result);
    else
        swap_descriptors(result, event->result);
    if (is_error(event->result) || (!tasks_are_many() && event->result < result))
        disagree_on_result(event, result);
}

static long run(const void *argument)
{
    const struct event *event = argument;
    const struct call *call = &state.call;
    kernel.outside = (struct outside){.store = store_in_journal};
    state.comparison = was_refused(state.index) ? COMPARE_NOTHING : facts_before(call, event);
    if (state.comparison == COMPARE_NOTHING)
        return 0;
    long result = answer(call, event);
    bool is_outside = state.comparison == COMPARE_UNCHECKED;
    if (result >= 0 && result != event->result && facts_gives_descriptor(call))
        settle_descriptor(event, result);
    else if (!is_outside &&
             (state.comparison == COMPARE_SUCCESS && result >= 0 ? is_error(event->result)
                                                                 : result != event->result))
        disagree_on_result(event, result);
    const char *difference = is_error(event->result) ? NULL : file_facts_after(call, event, result);
    if (difference)
        disagree(event, "%s", difference);
    return 0;
}

void follow_call(const struct call *call, const struct event *event, uint32_t index)
{
    state.journal = state.journal ?: arena_private(JOURNAL_SIZE);
    state.journal_size = state.has_disagreed = 0;
    state.call = *call;
    move_on(event, index);
    long failure = kernel_attempt(run, event);
    if (failure && failure != event->result)
        disagree_on_result(event, failure);
    kernel.outside = (struct outside){0};
    model_finish_call();
}

static bool holds(const struct journal_entry *entry, size_t *offset)
{
    uint8_t now[256];
    for (*offset = 0; *offset < entry->size; *offset += sizeof now) {
        size_t size = MIN(sizeof now, entry->size - *offset);
        if (!guest_copy(now, entry->address + *offset, size) ||
            memcmp(now, (void *)(entry + 1) + *offset, size))
            return false;
    }
    return true;
}

static const struct journal_entry *after(const struct journal_entry *entry)
{
    return (const void *)(entry + 1) + ROUND_UP(entry->size, 8);
}

#define FOR_EACH_ENTRY(entry, first)                                                               \
    for (const struct journal_entry *entry = (first);                                              \
         (void *)entry < (void *)state.journal + state.journal_size; entry = after(entry))

static bool is_overwritten(const struct journal_entry *entry)
{
    FOR_EACH_ENTRY(later, after(entry))
        if (later->address < entry->address + entry->size &&
            entry->address < later->address + later->size)
            return true;
    return false;
}

void follow_finish(const struct event *event)
{
    size_t offset;
    FOR_EACH_ENTRY(entry, (const void *)state.journal) {
        if (!is_error(event->result) && !holds(entry, &offset) && !is_overwritten(entry)) {
            struct text bytes = {0};
            text_add_quoted(
                &bytes, (struct bytes){(void *)(entry + 1) + offset, MIN(entry->size - offset, 32)},
                false);
            disagree(event, "stores %s at 0x%lx", bytes.data, (uint64_t)entry->address + offset);
            break;
        }
    }
    state.journal_size = 0;
    facts_after(&state.call, event);
}

static long take_note(const void *note)
{
    file_facts_of_descriptor(note, node_of_event(state.index), &state.call);
    return 0;
}

void follow_event(const struct event *event, uint32_t index)
{
    siginfo_t info;
    move_on(event, index);
    if (event->kind == EVENT_DESCRIPTOR && state.journal)
        kernel_attempt(take_note, event);
    if (event->kind != EVENT_SIGNAL)
        return;
    model_finish_call();
    if (!signals_take(SIGNAL_BIT(event->number), &info)) {
        timers_expire_for(event->number);
        signals_take(SIGNAL_BIT(event->number), &info);
    }
}
