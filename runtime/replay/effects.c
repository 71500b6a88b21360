/* Loading programs, mapping files and filling buffers from the log. */
#include "replay/effects.h"

#include "base/guest.h"
#include "base/plan.h"
#include "replay/cursor.h"
#include "base/report.h"
#include "base/sys.h"
#include "intercept/local.h"
#include "load/aliases.h"
#include "load/memory.h"
#include "load/overlay.h"
#include "model/ipc/attach.h"
#include "model/ipc/stores.h"
#include "model/mm/mapping.h"
#include "model/sched/tasks.h"
#include "replay/mismatch.h"

static const struct binary *require_binary(struct bytes path)
{
    const struct binary *binary = overlay_binary((const char *)path.data);
    if (!binary)
        fail("the recording is damaged: it maps a file that it does not list");
    return binary;
}

static const char *open_binary(struct elf *elf, struct bytes path)
{
    if (path.size > 1)
        require(elf_read(elf, require_binary(path)->fd), "read a program of the recording");
    return (const char *)path.data;
}

const struct launch *effects_start_program(const struct event *event, const char *other_loader)
{
    static struct launch launch;
    launch.program_path = open_binary(&launch.program, event_part(event, START_PROGRAM));
    struct bytes loader = event_part(event, START_LOADER);
    if (other_loader)
        loader = (struct bytes){(const uint8_t *)other_loader, strlen(other_loader) + 1};
    launch.loader_path = open_binary(&launch.loader, loader);
    launch.name = event_part(event, START_NAME);
    launch.arguments = event_part(event, START_ARGUMENTS);
    launch.environment = event_part(event, START_ENVIRONMENT);
    memcpy(&launch.facts, event_part(event, START_FACTS).data, sizeof launch.facts);
    mismatch_set_program(launch.program_path);
    gate_trap_instructions(launch.facts.traps_cpuid);
    tasks_drop_others();
    current->id = event->thread;
    memory_clear();
    overlay_forget();
    local_start(&launch);
    return &launch;
}

bool effects_are_muted;

void effects_show(int console, struct bytes data)
{
    if (plan->verbosity >= VERBOSITY_OUTPUT && !effects_are_muted)
        sys_write_all(console, data.data, data.size);
}

static bool is_data_mapping(const struct event *event)
{
    return event->kind == EVENT_CALL && event->number == SYS_mmap && !is_error(event->result) &&
           !(event->args[3] & MAP_ANONYMOUS);
}

static void name_file(struct mapping *mapping, const struct event *event, const struct event *note)
{
    if (kernel.world) {
        mapping_name_file(mapping, event->args[4], event->args[5]);
    } else if (note && note->kind == EVENT_SEGMENT) {
        mapping->file = (void *)note->args[SEGMENT_IDENTITY];
        mapping->origin = mapping->start - event->args[5];
        mapping->is_read_only = note->args[SEGMENT_IS_READ_ONLY];
    }
}

static void name_segment(struct mapping *mapping, const struct event *note)
{
    if (!note || note->kind != EVENT_SEGMENT || !note->args[SEGMENT_NUMBER])
        return;
    mapping->segment = note->args[SEGMENT_NUMBER];
    mapping->origin = ROUND_DOWN(note->args[SEGMENT_ORIGIN], PAGE);
}

static long replay_mmap(const struct event *event, const struct event *note)
{
    uint64_t size = event->args[1];
    int protection = event->args[2] & (READ_WRITE | PROT_EXEC), flags = event->args[3];
    bool is_object = note && note->kind == EVENT_BINARY;
    struct mapping mapping =
        mapping_of(event->result, event->result + size, protection, memory_kind(flags));
    if (mapping.start >= RUNTIME_START || size > RUNTIME_START - mapping.start)
        return -EINVAL;
    if (is_object) {
        const struct binary *binary = require_binary(event_part(note, 0));
        return overlay_map(binary, mapping, MAP_PRIVATE, binary->fd, event->args[5]);
    }
    /* It stays writable until its notes have filled it. */
    if (is_data_mapping(event)) {
        mapping.protection = READ_WRITE;
        name_file(&mapping, event, note);
    }
    name_segment(&mapping, note);
    return memory_map(mapping, ANONYMOUS | (event->args[3] & MAP_STACK), -1, 0);
}

static long change_memory(const struct call *call, const struct event *event,
                          const struct event *note)
{
    switch (call->number) {
    case SYS_mmap:
        return replay_mmap(event, note);
    case SYS_shmat: {
        uint64_t size = note ? note->args[SEGMENT_SIZE] : 0;
        struct mapping mapping = memory_segment(call, event->result, size);
        name_segment(&mapping, note);
        attach_note(mapping.segment);
        return memory_map(mapping, ANONYMOUS, -1, 0);
    }
    case SYS_mprotect:
        return memory_mprotect(call->args[0], call->args[1], call->args[2]);
    case SYS_brk:
        return memory_brk(event->result);
    case SYS_mremap:
        return mappings_at(call->args[0]) ? memory_remap(call, event->result) : -EFAULT;
    default:
        return event->result;
    }
}

bool effects_of_call(const struct call *call, const struct event *event, const struct event *note)
{
    struct call local = *call;
    if (local_serve(&local))
        return local.result == event->result;
    if (!is_error(event->result)) {
        local_observe(call);
        if (change_memory(call, event, note) != event->result)
            return false;
    }
    int console = event->flags & (EVENT_TO_STDOUT | EVENT_TO_STDERR);
    FOR_EACH_PART(part, event) {
        if (part_direction(part) == DIRECTION_IN && !part_store(call, part, part + 1))
            return false;
        /* These bytes have just been compared with the program's. */
        if (console && part->argument == 1 && part_shape(part) <= SHAPE_MESSAGE_DATA)
            effects_show(console, part_bytes(part));
    }
    return true;
}

void effects_of_note(const struct event *note, const struct event *call)
{
    struct bytes bytes = event_part(note, 0);
    uint64_t address = note->args[0];
    if (note->kind == EVENT_CONTENT && call && is_data_mapping(call))
        address = call->result + note->args[1] - call->args[5];
    else if (note->kind != EVENT_MEMORY)
        return;
    else if (!bytes.size)
        bytes = (struct bytes){(const uint8_t *)LOG_ADDRESS + cursor.start + note->args[2],
                               note->args[1]};
    const struct mapping *mapping = mappings_at(address);
    int protection = mapping ? mapping->protection : 0;
    /* A page that is read-only to this process can still be changed by another. */
    bool unlocks =
        mapping && !(protection & PROT_WRITE) && !memory_mprotect(address, PAGE, READ_WRITE);
    if (mapping)
        guest_copy((void *)address, bytes.data, bytes.size);
    if (unlocks)
        memory_mprotect(address, PAGE, protection);
}

void effects_of_stores(void)
{
    if (cursor.stores)
        stores_apply(cursor.stores, cursor.next);
    cursor.stores = NULL;
}

void effects_finish(const struct event *event)
{
    const struct mapping *mapping = is_data_mapping(event) ? mappings_at(event->result) : NULL;
    int protection = event->args[2] & (READ_WRITE | PROT_EXEC);
    if (mapping && mapping->protection != protection)
        memory_mprotect(event->result, event->args[1], protection);
    if (mapping) {
        struct mapping added = *mappings_at(event->result);
        added.start = event->result;
        added.end = event->result + ROUND_UP(event->args[1], PAGE);
        aliases_join(added);
    }
}

void effects_of_checkpoint(const struct event *event)
{
    struct vector_state vectors;
    memcpy(&current->context, event_part(event, 0).data, sizeof current->context);
    memcpy(&vectors, event_part(event, 1).data, sizeof vectors);
    vectors_load_untrusted(&vectors);
    current->signal_mask = event->args[0];
    current_task->is_preempted = true;
}
