/* A breakpoint on every preemption site, in a throwaway fork. */
#include "fuzz/feedback/sharing.h"

#include "base/arena.h"
#include "base/guest.h"
#include "base/sys.h"
#include "intercept/breakpoints.h"
#include "intercept/gate.h"
#include "intercept/modrm.h"
#include "load/overlay.h"
#include "model/sched/switch_text.h"
#include "model/sched/switches.h"
#include "model/sched/tasks.h"

#define VISIT_SLOTS (1UL << 17)
#define WORD_SLOTS (1UL << 18)
#define TRAMPOLINE_REACH (1UL << 32)

/* The state of one site's breakpoints. */
struct trap {
    uint8_t originals[2];
    bool is_set, is_listed;
};

struct object {
    const struct binary *binary;
    const struct code *code;
    struct trap *traps;
};

struct site {
    const struct object *object;
    uint32_t index;
};

/* A site or a syscall, and one thread's hits of it. */
struct visit {
    struct change_point point;
    uint16_t hits_in_handler;
    bool is_atomic;
};

/* Eight bytes of memory. A user is twice a thread's number, plus one in a signal handler. */
struct word {
    uint64_t address;
    uint32_t users[2];
    bool is_written, is_used_by_handler;
};

struct access {
    struct visit *visit;
    const struct word *word;
    uint32_t hit;
};

static const struct change_points **latest; /* for each world */

static struct {
    struct entry *entry;
    const struct process *process;
    void (*end)(struct outcome outcome);
    uint64_t start_time;
    uint32_t user, hit_limit, traps, thread_count;
    uint8_t *stepping_over;
    struct random random;
    struct object objects[OBJECT_LIMIT];
    uint32_t object_count, visit_count, access_count, resting_count;
    struct visit *visits, **visit_slots;
    struct word *words;
    struct access *accesses;
    struct site *resting; /* those whose breakpoints some thread has used up */
} sharing;

void sharing_start(void)
{
    latest = arena_shared(plan->world_count * sizeof *latest);
}

static const struct preemption_site *row_of(struct site site)
{
    return &site.object->binary->preemption_sites[site.index];
}

static void set_trap(struct site site, bool is_set)
{
    struct trap *trap = &site.object->traps[site.index];
    uint64_t places[2];
    overlay_site_places(site.object->code, row_of(site), places);
    for (int i = 0; i < 2; i++) {
        if (places[i] && is_set)
            guest_copy(&trap->originals[i], (void *)places[i], 1);
        if (places[i])
            breakpoint_write((uint8_t *)places[i], is_set ? INT3 : trap->originals[i]);
    }
    trap->is_set = is_set;
}

/* The run's own switches, and checksums, have breakpoints of another kind. */
static bool is_taken(struct site site, const struct thread_switch *switches, uint32_t count)
{
    uint64_t places[2];
    overlay_site_places(site.object->code, row_of(site), places);
    while (count--)
        if (switches[count].address == row_of(site)->address &&
            switches[count].binary == site.object->binary)
            return true;
    return (places[0] && *(uint8_t *)places[0] == INT3) ||
           (places[1] && *(uint8_t *)places[1] == INT3);
}

static bool make_writable(const struct object *object)
{
    const struct binary *binary = object->binary;
    int protection = PROT_READ | PROT_WRITE | PROT_EXEC;
    const struct preemption_site *last =
        &binary->preemption_sites[binary->preemption_site_count - 1];
    uint64_t start = ROUND_DOWN(object->code->bias + binary->preemption_sites->address, PAGE);
    long failure = sys(mprotect, start, object->code->bias + last->address + 1 - start, protection);
    for (size_t i = 0; i < binary->region_count && object->code->has_trampolines; i++)
        if (binary->regions[i].kind == REGION_CODE)
            failure |= sys(mprotect, object->code->bias + binary->regions[i].address,
                           binary->regions[i].size, protection);
    return !failure;
}

static void set_all_traps(void)
{
    struct thread_switch switches[SWITCH_LIMIT];
    uint32_t count = switch_text_read(message_bytes(kernel.world->schedule_message), switches);
    for (uint32_t i = 0; i < plan->binary_count && sharing.object_count < OBJECT_LIMIT; i++) {
        const struct binary *binary = &plan->binaries[i];
        struct object *object = &sharing.objects[sharing.object_count];
        *object = (struct object){binary, overlay_code(binary), NULL};
        if (!object->code || !binary->preemption_site_count || !make_writable(object))
            continue;
        object->traps = arena_private(binary->preemption_site_count * sizeof *object->traps);
        sharing.object_count++;
        for (struct site site = {object, 0}; site.index < binary->preemption_site_count;
             site.index++)
            if (!is_taken(site, switches, count))
                set_trap(site, true);
    }
}

/* With no object, if there is no breakpoint of ours there. */
static struct site site_at(uint64_t place)
{
    for (const struct object *object = sharing.objects;
         object < sharing.objects + sharing.object_count; object++) {
        uint64_t linked = place - object->code->bias;
        const struct preemption_site *row =
            linked < TRAMPOLINE_REACH ? overlay_site(object->binary, linked) : NULL;
        if (row && object->traps[row - object->binary->preemption_sites].is_set)
            return (struct site){object, row - object->binary->preemption_sites};
    }
    return (struct site){0};
}

/* The current thread's. NULL if it is new, and is not to be added or has no room. */
static struct visit *visit_of(const struct binary *binary, uint32_t address, bool adds)
{
    uint32_t thread = task_number(current_task);
    for (uint64_t slot = hash_step(hash_step((uint64_t)binary, address), thread);; slot++) {
        struct visit **place = &sharing.visit_slots[slot % VISIT_SLOTS], *visit = *place;
        if (!visit && adds && sharing.visit_count < VISIT_SLOTS / 2) {
            *place = visit = &sharing.visits[sharing.visit_count++];
            visit->point = (struct change_point){binary, address, .thread = thread};
        }
        if (!visit || (visit->point.binary == binary && visit->point.address == address &&
                       visit->point.thread == thread))
            return visit;
    }
}

static bool is_used_up(const struct visit *visit)
{
    uint32_t in_handler = visit->hits_in_handler;
    return (sharing.user & 1 ? in_handler : visit->point.hits - in_handler) >= sharing.hit_limit;
}

static const struct word *use_word(uint64_t address, bool writes)
{
    address = ROUND_DOWN(address, 8);
    for (uint64_t slot = hash_step(0, address);; slot++) {
        struct word *word = &sharing.words[slot % WORD_SLOTS];
        if (*word->users && word->address != address)
            continue;
        word->address = address;
        word->users[*word->users && *word->users != sharing.user] = sharing.user;
        word->is_written |= writes;
        word->is_used_by_handler |= sharing.user & 1;
        return word;
    }
}

/* A function is taken to write to its first argument, which covers locks and free. */
static void note_access(struct visit *visit, const struct preemption_site *row,
                        ucontext_t *interrupted)
{
    const greg_t *registers = interrupted->uc_mcontext.gregs;
    uint64_t address = registers[REG_RDI];
    if (row->flags & SITE_CALLS) {
        const struct mapping *mapping = mappings_at(address);
        if (!mapping || !(mapping->protection & PROT_WRITE))
            return;
    } else {
        const uint8_t *modrm = (uint8_t *)registers[REG_RIP] + row->modrm_offset, *end = modrm;
        address = modrm_address(&end, row->rex, 0, interrupted);
        if (modrm_is_rip_relative(*modrm))
            address += registers[REG_RIP] + row->length - (uint64_t)end;
        address += row->flags & SITE_USES_FS ? current->fs_base : 0;
    }
    visit->point.can_split = row->flags & SITE_WRITES && modrm_unlocked_update(interrupted).size;
    visit->is_atomic = row->flags & SITE_ATOMIC;
    sharing.accesses[sharing.access_count++] = (struct access){
        visit, use_word(address, row->flags & (SITE_WRITES | SITE_CALLS)), visit->point.hits};
}

static void rest(struct site site)
{
    struct trap *trap = &site.object->traps[site.index];
    set_trap(site, false);
    if (!trap->is_listed && sharing.resting_count < SHARING_TRAP_LIMIT)
        sharing.resting[sharing.resting_count++] = site;
    trap->is_listed = true;
}

static bool on_trap(ucontext_t *interrupted)
{
    greg_t *registers = interrupted->uc_mcontext.gregs;
    if (sharing.stepping_over) {
        breakpoint_write(sharing.stepping_over, INT3);
        sharing.stepping_over = NULL;
        if (registers[REG_EFL] & TRAP_FLAG)
            return registers[REG_EFL] &= ~TRAP_FLAG, true;
    }
    struct site site = site_at(registers[REG_RIP] - 1);
    if (!site.object)
        return false;
    uint8_t *place = (uint8_t *)--registers[REG_RIP];
    const struct preemption_site *row = row_of(site);
    bool is_copy = (uint64_t)place != site.object->code->bias + row->address;
    breakpoint_write(place, site.object->traps[site.index].originals[is_copy]);
    struct visit *visit = sharing.traps < SHARING_TRAP_LIMIT && current_process == sharing.process
                              ? visit_of(site.object->binary, row->address, true)
                              : NULL;
    if (visit && !is_used_up(visit)) {
        sharing.traps++;
        visit->point.hits++, visit->hits_in_handler += sharing.user & 1;
        note_access(visit, row, interrupted);
    }
    if (!visit || is_used_up(visit)) {
        if (visit)
            visit->point.has_more_hits = true;
        return rest(site), true;
    }
    sharing.stepping_over = place;
    registers[REG_EFL] |= TRAP_FLAG;
    return true;
}

static void on_resume(void)
{
    uint32_t user = 2 * task_number(current_task) + !!current_task->handler_frame;
    if (!sharing.user) {
        sharing.process = current_process, sharing.start_time = kernel.now;
        set_all_traps();
    }
    if (user == sharing.user || !sharing.process)
        return;
    sharing.user = user;
    sharing.thread_count = MAX(sharing.thread_count, user / 2);
    for (uint32_t i = 0; i < sharing.resting_count && sharing.traps < SHARING_TRAP_LIMIT; i++) {
        struct site site = sharing.resting[i];
        const struct visit *visit = visit_of(site.object->binary, row_of(site)->address, false);
        if (!site.object->traps[site.index].is_set && !(visit && is_used_up(visit)))
            set_trap(site, true);
    }
}

/* Natively the vDSO answers for the clocks, so a switch at those could not be forced. */
static void count_call(long number)
{
    if (number < 0 || number >= CALL_LIMIT || !call_row(number)->name || number == SYS_time ||
        number == SYS_clock_gettime || number == SYS_gettimeofday)
        return;
    struct visit *visit = visit_of(NULL, number, true);
    if (visit && visit->point.hits < UINT16_MAX)
        visit->point.hits++;
}

static void note_shared_hits(void)
{
    for (struct access *each = sharing.accesses; each < sharing.accesses + sharing.access_count;
         each++) {
        struct change_point *point = &each->visit->point;
        const struct word *word = each->word;
        if (!word->users[1] || !word->is_written)
            continue;
        uint32_t slot = point->shared_hit_count++;
        slot = slot < SHARED_HIT_LIMIT ? slot : random_below(&sharing.random, slot + 1);
        if (slot < SHARED_HIT_LIMIT)
            point->shared_hits[slot] = each->hit;
        point->other_thread = word->users[word->users[0] / 2 == point->thread] / 2;
        point->is_shared_with_handler |= word->is_used_by_handler;
    }
}

static enum change_point_kind kind_of(const struct visit *visit)
{
    const struct change_point *point = &visit->point;
    if (!point->binary)
        return CHANGE_POINT_CALL;
    if (!point->shared_hit_count)
        return point->binary->is_c_library ? CHANGE_POINT_PRIVATE_IN_LIBRARY : CHANGE_POINT_PRIVATE;
    return point->binary->is_c_library && !visit->is_atomic ? CHANGE_POINT_SHARED_IN_LIBRARY
                                                            : CHANGE_POINT_SHARED;
}

/* Of a kind that has too many, an even sample is kept. */
static void publish(void)
{
    uint32_t counts[CHANGE_POINT_KINDS] = {0}, seen[CHANGE_POINT_KINDS] = {0}, total = 0;
    for (uint32_t i = 0; i < sharing.visit_count; i++)
        total += counts[kind_of(&sharing.visits[i])]++ < CHANGE_POINTS_OF_KIND;
    struct change_points *points = queue_allocate(sizeof *points + total * sizeof *points->list);
    if (!points)
        return;
    points->duration = kernel.now - sharing.start_time;
    points->thread_count = sharing.thread_count;
    for (int kind = 0; kind < CHANGE_POINT_KINDS; kind++)
        points->starts[kind + 1] = points->starts[kind] + MIN(counts[kind], CHANGE_POINTS_OF_KIND);
    for (struct visit *each = sharing.visits; each < sharing.visits + sharing.visit_count; each++) {
        uint32_t kind = kind_of(each), slot = seen[kind]++;
        slot = slot < CHANGE_POINTS_OF_KIND ? slot : random_below(&sharing.random, slot + 1);
        if (slot < CHANGE_POINTS_OF_KIND)
            points->list[points->starts[kind] + slot] = each->point;
    }
    sharing.entry->change_points = latest[sharing.entry->patch.world] = points;
}

/* The run may go on in other processes, which have no part in this. */
static void finish(void)
{
    if (sharing.process == current_process && sharing.visit_count)
        note_shared_hits(), publish();
    sharing.process = NULL;
}

static void on_call(const struct call *call)
{
    count_call(call->number);
    if (call->number == SYS_exit_group || call->number == SYS_execve)
        finish();
}

static void on_end(struct outcome outcome)
{
    finish();
    sharing.end(outcome);
}

static void prepare(void)
{
    static const struct switch_observer observer = {on_call, on_resume};
    sharing.visits = arena_private(VISIT_SLOTS / 2 * sizeof *sharing.visits);
    sharing.visit_slots = arena_private(VISIT_SLOTS * sizeof *sharing.visit_slots);
    sharing.words = arena_private(WORD_SLOTS * sizeof *sharing.words);
    sharing.accesses = arena_private(SHARING_TRAP_LIMIT * sizeof *sharing.accesses);
    sharing.resting = arena_private(SHARING_TRAP_LIMIT * sizeof *sharing.resting);
    sharing.end = model_hooks.end;
    model_hooks.end = on_end;
    switch_observer = &observer;
    gate_handlers.trap = on_trap;
}

void sharing_find(struct entry *entry, uint64_t timeout)
{
    sharing.entry = entry;
    sharing.hit_limit = FIRST_SHARING_HITS << SHARING_HIT_DOUBLINGS * entry->sharing_runs++;
    run_in_scratch_fork(entry->patch, timeout + SHARING_TIME, prepare);
}

const struct change_points *sharing_change_points(const struct entry *entry)
{
    return entry->change_points ?: latest[entry->patch.world];
}
