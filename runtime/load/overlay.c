/* Mapping an overlay's regions beside and over an object. */
#include "load/overlay.h"

#include "base/plan.h"
#include "base/report.h"
#include "load/interposing.h"
#include "load/memory.h"

struct traps {
    const int64_t (*pairs)[2];
    size_t count;
    uint64_t bias;
};

void (*overlay_access_entry)(void);
void (*overlay_on_counters)(size_t index);

static struct {
    const int *fd; /* the recorder may have to move it */
    void (*hook)(void);
} source;

static struct {
    const struct binary *due;
    uint64_t due_bias;
    size_t counters_count, traps_count;
    struct counters counters[OBJECT_LIMIT];
    struct traps traps[OBJECT_LIMIT];
} overlays PROGRAM_TABLE;

static struct code codes[OBJECT_LIMIT] PROGRAM_TABLE;

void overlay_start(const int *plan_fd, void (*hook)(void))
{
    source.fd = plan_fd;
    source.hook = hook;
}

const struct binary *overlay_binary(const char *path)
{
    for (size_t i = 0; i < plan->binary_count; i++)
        if (!strcmp(plan->binaries[i].path, path))
            return &plan->binaries[i];
    return NULL;
}

long overlay_map(const struct binary *binary, struct mapping mapping, int flags, int fd,
                 uint64_t offset)
{
    mapping.kind = binary && binary->is_c_library ? MAPPING_C_LIBRARY : MAPPING_FILE;
    mapping.binary = binary ? binary - plan->binaries + 1 : 0;
    mapping.origin = binary ? mapping.start - offset : 0;
    long result = memory_map(mapping, flags, fd, offset);
    if (is_error(result) || !binary || !(mapping.protection & PROT_EXEC))
        return result;
    uint64_t bias = mapping.start + (binary->code_offset - offset) - binary->code_address;
    if (binary - plan->binaries < OBJECT_LIMIT)
        codes[binary - plan->binaries] =
            (struct code){mapping.start, mapping.end - mapping.start, offset, .bias = bias};
    if (binary->code_offset - offset >= mapping.end - mapping.start)
        return result;
    interposing_note(binary, bias);
    if (!binary->region_count || (binary->has_checks && !plan->checks))
        return result;
    /* An object that found no slot has no room for trampolines. */
    if (!bias || address_is_in_slot(bias)) {
        overlays.due = binary;
        overlays.due_bias = bias;
    }
    return result;
}

/* Of an object that is loaded again, only the latest copy counts. */
static void add_counters(struct counters counters)
{
    size_t i = 0;
    while (i < overlays.counters_count && overlays.counters[i].first != counters.first)
        i++;
    overlays.counters[i] = counters;
    overlays.counters_count = MAX(overlays.counters_count, i + 1);
}

static void lay(const struct binary *binary, const struct region *region, uint64_t bias)
{
    uint64_t start = bias + region->address, size = ROUND_UP(region->size, PAGE);
    long result = 0;
    switch (region->kind) {
    case REGION_TEXT:
    case REGION_CODE:
        result = memory_backend->map(start, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, *source.fd,
                                     region->offset);
        break;
    case REGION_COUNTERS:
        if (!size)
            return;
        if (binary->has_marks) {
            result = memory_backend->map(start, size, READ_WRITE, MAP_SHARED, plan->marks_fd,
                                         binary->first_counter);
            break;
        }
        add_counters(
            (struct counters){binary, bias, (uint8_t *)start, binary->first_counter, region->size});
        /* Counters that a rewritten file already contains stop being the program's memory. */
        mappings_remove(start, start + size);
        __attribute__((fallthrough));
    case REGION_DATA:
        result = memory_backend->map(start, size, READ_WRITE, ANONYMOUS, -1, 0);
        break;
    case REGION_HOOK_SLOT:
        ((void (**)(void))start)[0] = source.hook;
        /* Slots are 16 bytes apart. */
        ((void (**)(void))start)[1] = overlay_access_entry;
        break;
    case REGION_TRAPS:
        overlays.traps[overlays.traps_count++] =
            (struct traps){(void *)(PLAN_ADDRESS + region->offset), region->size / 16, bias};
        break;
    }
    require(result, "map instrumented code");
}

void overlay_settle(void)
{
    const struct binary *binary = overlays.due;
    interposing_settle();
    if (!binary)
        return;
    overlays.due = NULL;
    if (MAX(overlays.counters_count, overlays.traps_count) + binary->region_count > OBJECT_LIMIT)
        return;
    for (size_t i = 0; i < binary->region_count; i++)
        lay(binary, &binary->regions[i], overlays.due_bias);
    if (binary - plan->binaries < OBJECT_LIMIT) {
        struct code *code = &codes[binary - plan->binaries];
        code->has_trampolines = true;
        code->is_patched = !plan->inspects || (plan->checks && !binary->is_c_library);
    }
    for (size_t i = 0; overlay_on_counters && i < overlays.counters_count; i++)
        if (overlays.counters[i].binary == binary)
            overlay_on_counters(i);
}

void overlay_forget(void)
{
    interposing_forget();
    overlays.due = NULL;
    overlays.counters_count = overlays.traps_count = 0;
    memset(codes, 0, MIN(plan->binary_count, OBJECT_LIMIT) * sizeof *codes);
}

const struct code *overlay_code(const struct binary *binary)
{
    size_t index = binary - plan->binaries;
    return index < OBJECT_LIMIT && codes[index].size ? &codes[index] : NULL;
}

const struct preemption_site *overlay_site(const struct binary *binary, uint32_t address)
{
    const struct preemption_site *sites = binary->preemption_sites;
    size_t low = 0, high = binary->preemption_site_count;
    bool is_copy = high && address > sites[high - 1].address;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if ((is_copy ? sites[middle].copy : sites[middle].address) < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < binary->preemption_site_count &&
                   (is_copy ? sites[low].copy : sites[low].address) == address
               ? &sites[low]
               : NULL;
}

void overlay_site_places(const struct code *code, const struct preemption_site *site,
                         uint64_t places[2])
{
    places[0] = code->is_patched && site->flags & SITE_OVERWRITTEN ? 0 : code->bias + site->address;
    places[1] = code->has_trampolines && site->flags & SITE_HAS_COPY ? code->bias + site->copy : 0;
}

bool overlay_places(const struct binary *binary, uint32_t address, uint64_t places[2])
{
    const struct code *code = overlay_code(binary);
    const struct preemption_site *site = overlay_site(binary, address);
    places[0] = places[1] = 0;
    if (!code || overlays.due == binary)
        return false;
    /* Of any other instruction it is not known whether a jump has taken its bytes. */
    if (site && site->address == address)
        overlay_site_places(code, site, places);
    else if (!code->is_patched || !binary->preemption_site_count)
        places[0] = code->bias + address;
    return true;
}

uint64_t overlay_trap_target(uint64_t address)
{
    for (size_t i = 0; i < overlays.traps_count; i++) {
        const struct traps *traps = &overlays.traps[i];
        int64_t site = address - traps->bias;
        for (size_t low = 0, high = traps->count; low < high;) {
            size_t middle = (low + high) / 2;
            if (traps->pairs[middle][0] == site)
                return traps->bias + traps->pairs[middle][1];
            if (traps->pairs[middle][0] < site)
                low = middle + 1;
            else
                high = middle;
        }
    }
    return 0;
}

const struct counters *overlay_counters(size_t *count)
{
    *count = overlays.counters_count;
    return overlays.counters;
}
