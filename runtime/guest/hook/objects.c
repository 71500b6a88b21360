/* Finding hook slots, libc and this library among the loaded objects. */
#include "guest/hook/objects.h"

#include <gnu/libc-version.h>
#include <link.h>

#define MARKER_OWNER "rewriter"
#define MARKER_TYPE 1

typedef void (*entry_point)(void);
typedef void (*constructor)(int, char **, char **);

#define SEGMENTS_END(object) ((object)->dlpi_phdr + (object)->dlpi_phnum)

/* The marker note is alone in its segment, and its first field is the slot's address. */
static entry_point *slot_of(const struct dl_phdr_info *object)
{
    for (const Elf64_Phdr *segment = object->dlpi_phdr; segment < SEGMENTS_END(object); segment++) {
        const Elf64_Nhdr *note = (void *)(object->dlpi_addr + segment->p_vaddr);
        const uint64_t *marker = (void *)(note + 1) + ROUND_UP(sizeof MARKER_OWNER, 4);
        if (segment->p_type == PT_NOTE && (void *)(marker + 1) <= (void *)note + segment->p_memsz &&
            note->n_type == MARKER_TYPE && !memcmp(note + 1, MARKER_OWNER, sizeof MARKER_OWNER))
            return *marker ? (entry_point *)(object->dlpi_addr + *marker) : NULL;
    }
    return NULL;
}

static int is_hooked(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    entry_point *slot = slot_of(object);
    return slot && *slot;
}

bool objects_are_hooked(void)
{
    return dl_iterate_phdr(is_hooked, NULL);
}

static int fill_slot(struct dl_phdr_info *object, size_t size, void *entry)
{
    (void)size;
    entry_point *slot = slot_of(object);
    if (slot)
        *slot = entry;
    return 0;
}

void objects_hook(entry_point entry)
{
    dl_iterate_phdr(fill_slot, entry);
}

struct object_search {
    uint64_t address;
    struct dl_phdr_info found;
};

static int holds_address(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct object_search *search = context;
    memcpy(&search->found, object, offsetof(struct dl_phdr_info, dlpi_adds));
    for (const Elf64_Phdr *segment = object->dlpi_phdr; segment < SEGMENTS_END(object); segment++)
        if (segment->p_type == PT_LOAD &&
            search->address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return true;
    return false;
}

static struct dl_phdr_info object_at(const void *address)
{
    struct object_search search = {.address = (uint64_t)address};
    dl_iterate_phdr(holds_address, &search);
    return search.found;
}

const char *objects_own_path(void)
{
    return object_at(objects_own_path).dlpi_name;
}

static uint64_t dynamic_value(const struct dl_phdr_info *object, int64_t tag)
{
    for (const Elf64_Phdr *segment = object->dlpi_phdr; segment < SEGMENTS_END(object); segment++) {
        const Elf64_Dyn *entry = (void *)(object->dlpi_addr + segment->p_vaddr);
        for (; segment->p_type == PT_DYNAMIC && entry->d_tag; entry++)
            if (entry->d_tag == tag)
                return entry->d_un.d_val;
    }
    return 0;
}

void objects_start_libc(struct invocation invocation)
{
    struct dl_phdr_info libc = object_at(gnu_get_libc_version());
    uint64_t first = dynamic_value(&libc, DT_INIT);
    const constructor *others = (void *)(libc.dlpi_addr + dynamic_value(&libc, DT_INIT_ARRAY));
    if (first)
        ((constructor)(libc.dlpi_addr + first))(invocation.count, invocation.arguments,
                                                invocation.environment);
    for (size_t i = 0; i < dynamic_value(&libc, DT_INIT_ARRAYSZ) / sizeof *others; i++)
        others[i](invocation.count, invocation.arguments, invocation.environment);
}
