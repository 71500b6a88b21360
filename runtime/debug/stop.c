/* Describing the process, and reading and writing its memory on request. */
#include "debug/stop.h"

#include "base/guest.h"
#include "base/report.h"
#include "base/sys.h"
#include "load/memory.h"
#include "model/model.h"
#include "model/sched/deadlock.h"
#include "model/sched/tasks.h"
#include "debug/checkpoints.h"
#include "debug/evidence.h"
#include "debug/hashes.h"
#include "debug/search.h"
#include "model/proc/real.h"
#include "replay/watchdog.h"

static struct vector_state vectors;
static uint8_t buffer[ORDER_SIZE_LIMIT];

static uint32_t count_threads(void)
{
    uint32_t count = 1;
    const struct task *start = current_task->next;
    for (const struct task *task = start->next; task != start; task = task->next)
        count++;
    /* A thread that has exited is current until the next runs, but is not in the ring. */
    return count + current_task->has_exited;
}

static void describe(struct stop given, struct outcome outcome, bool is_at_fault)
{
    const struct fault *fault = &current->fault;
    struct stop stop = {.fault_address = (uint64_t)fault->info.si_addr,
                        .fault_error = fault->error,
                        .vectors = (uint64_t)&vectors,
                        .fault_code = fault->info.si_code,
                        .fault_signal = is_at_fault ? fault->info.si_signo : 0,
                        .reason = given.reason,
                        .ticks = search_ticks,
                        .search = (uint64_t)search,
                        .is_in_call = given.is_in_call,
                        .has_ticked = given.has_ticked,
                        .is_tree = real_self != NULL,
                        .program_count = evidence.program_count,
                        .thread_count = count_threads(),
                        .code_count = evidence.code_count,
                        .output_size = given.reason == STOP_END ? evidence.output_size : 0};
    model_describe(&stop);
    stop.horizon = MAX(stop.horizon, evidence.of_run.latest_input);
    struct report report = {.kind = REPORT_STOP, .outcome = outcome};
    report.size = sizeof stop + stop.thread_count * sizeof(struct stopped_thread) +
                  stop.code_count * sizeof *evidence.code + stop.output_size;
    report_write(&report, sizeof report);
    report_write(&stop, sizeof stop);
    const struct task *task = current_task;
    for (uint32_t i = 0; i < stop.thread_count; i++, task = task->next) {
        const struct thread *thread = &task->thread;
        const struct task *holder = deadlock_holder(task);
        struct stopped_thread entry = {.address = (uint64_t)&thread->context,
                                       .fs_base = thread->fs_base,
                                       .id = thread->id,
                                       .number = task_number(task),
                                       .holder = holder ? task_number(holder) : 0,
                                       .is_joining = deadlock_is_joining(task)};
        memcpy(entry.registers, &thread->context, sizeof entry.registers);
        report_write(&entry, sizeof entry);
    }
    report_write(evidence.code, stop.code_count * sizeof *evidence.code);
    report_write(evidence.output, stop.output_size);
}

/* Reads from Python, and exits if Python has closed the pipe. */
static void receive(void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        long result = sys(read, 0, (char *)data + done, size - done);
        if (result <= 0)
            sys_exit(0);
        done += result;
    }
}

static bool write_in_page(uint64_t address, const uint8_t *data, size_t size)
{
    const struct mapping *mapping = mappings_at(address);
    bool unlocks = mapping && !(mapping->protection & PROT_WRITE);
    if (unlocks)
        sys(mprotect, ROUND_DOWN(address, PAGE), PAGE, READ_WRITE);
    bool was_written = guest_copy((void *)address, data, size);
    if (unlocks)
        sys(mprotect, ROUND_DOWN(address, PAGE), PAGE, mapping->protection);
    return was_written;
}

static void transfer(struct order order)
{
    struct report report = {.kind = REPORT_MEMORY};
    size_t wanted = MIN(order.size, sizeof buffer);
    if (order.kind == ORDER_WRITE)
        receive(buffer, wanted);
    while (report.size < wanted) {
        uint64_t address = order.address + report.size;
        size_t size = MIN(wanted - report.size, PAGE - address % PAGE);
        if (order.kind == ORDER_WRITE ? !write_in_page(address, buffer + report.size, size)
                                      : !guest_copy(buffer + report.size, (void *)address, size))
            break;
        report.size += size;
    }
    report_write(&report, sizeof report);
    report_write(buffer, report.size);
}

static void send_hashes(void)
{
    struct state_hashes hashes = {hash_registers(), hash_writable_memory()};
    report_write(&(struct report){.kind = REPORT_MEMORY, .size = sizeof hashes},
                 sizeof(struct report));
    report_write(&hashes, sizeof hashes);
}

uint32_t stop_and_obey(struct stop stop, struct outcome outcome, bool is_at_fault)
{
    struct order order;
    vectors_save(&vectors);
    describe(stop, outcome, is_at_fault);
    for (receive(&order, sizeof order); order.kind != ORDER_RESUME; receive(&order, sizeof order)) {
        switch (order.kind) {
        case ORDER_HASH:
            send_hashes();
            break;
        case ORDER_CHECKPOINT:
            checkpoint_take(order.address);
            search_forget_timer();
            describe(stop, outcome, is_at_fault);
            break;
        case ORDER_RESTORE:
            checkpoint_restore(order.address);
        case ORDER_DROP:
            checkpoint_drop(order.address);
            break;
        default:
            transfer(order);
        }
    }
    vectors_load_untrusted(&vectors);
    if (order.flags & RESUME_SETS_TIMEOUT)
        watchdog_begin_run(order.size * MILLISECOND);
    return order.flags;
}
