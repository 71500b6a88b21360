/* Of DWARF's call frame information, only what compilers emit for ordinary functions: the frame is
 * at a distance from rsp or rbp, and rbp is saved in it or untouched. */
#include "guest/heap/unwind.h"

#include <link.h>

#define RBP 6
#define RSP 7
#define RETURN_ADDRESS 16
#define NOWHERE 0xff
#define CACHED_RULES 8192
#define REMEMBERED_LIMIT 8
/* A larger step means that the registers are not what the tables assume. */
#define LARGEST_FRAME (1 << 20)
/* What every linker writes: version 1, and a sorted table of 32-bit distances. */
#define TABLE_HEADER 0x3b031b01

struct rule {
    int32_t distance;
    int16_t saved_rbp; /* from the frame's top; 0 if rbp is untouched */
    uint8_t base;
    bool is_outermost;
};

struct table_search {
    uint64_t address;
    struct rule rule;
};

struct program {
    const uint8_t *at;
    uint64_t place, code_unit;
    int64_t data_unit;
    struct rule rule, remembered[REMEMBERED_LIMIT];
    unsigned depth;
};

/* Threads share it without a lock. The key is mixed with the rule, so a torn entry is a miss. */
static volatile struct {
    uint64_t key, rule;
} cache[CACHED_RULES];

static int64_t take_number(const uint8_t **at, bool is_signed)
{
    uint64_t value = 0, shift = 0, byte;
    do {
        value |= ((byte = *(*at)++) & 0x7f) << (shift & 63);
        shift += 7;
    } while (byte & 0x80);
    return is_signed && byte & 0x40 && shift < 64 ? value | ~0UL << shift : value;
}

static uint64_t take_fixed(const uint8_t **at, unsigned size)
{
    uint64_t value = 0;
    for (unsigned i = 0; i < size; i++)
        value |= (uint64_t)*(*at)++ << 8 * i;
    return value;
}

static void save(struct program *p, uint64_t saved, int64_t offset)
{
    if (saved == RBP)
        p->rule.saved_rbp = offset * p->data_unit;
}

/* False for an instruction that it does not know. The numbers are those of DW_CFA_*. */
static bool execute(struct program *p)
{
    uint8_t code = *p->at++, low = code & 0x3f;
    uint64_t which;
    switch (code & 0xc0 ?: code) {
    case 0x00: /* nop */
        return true;
    case 0x40: /* advance_loc */
        p->place += low * p->code_unit;
        return true;
    case 0x02 ... 0x04: /* advance_loc1, 2 and 4 */
        p->place += take_fixed(&p->at, 1 << (code - 2)) * p->code_unit;
        return true;
    case 0x80: /* offset */
        save(p, low, take_number(&p->at, false));
        return true;
    case 0x05: /* offset_extended */
    case 0x11: /* offset_extended_sf */
        which = take_number(&p->at, false);
        save(p, which, take_number(&p->at, code == 0x11));
        return true;
    case 0xc0: /* restore */
        save(p, low, 0);
        return true;
    case 0x06 ... 0x08: /* restore_extended, undefined and same_value */
        save(p, which = take_number(&p->at, false), 0);
        p->rule.is_outermost |= which == RETURN_ADDRESS && code == 0x07;
        return true;
    case 0x0a: /* remember_state */
        p->remembered[p->depth++ % REMEMBERED_LIMIT] = p->rule;
        return p->depth <= REMEMBERED_LIMIT;
    case 0x0b: /* restore_state */
        p->rule = p->remembered[--p->depth % REMEMBERED_LIMIT];
        return p->depth < REMEMBERED_LIMIT;
    case 0x0c: /* def_cfa */
        p->rule.base = take_number(&p->at, false);
        p->rule.distance = take_number(&p->at, false);
        return true;
    case 0x0d: /* def_cfa_register */
        p->rule.base = take_number(&p->at, false);
        return true;
    case 0x0e: /* def_cfa_offset */
        p->rule.distance = take_number(&p->at, false);
        return true;
    case 0x2e: /* GNU_args_size */
        take_number(&p->at, false);
        return true;
    default:
        return false;
    }
}

static bool run(struct program *p, const uint8_t *end, uint64_t address)
{
    while (p->at < end && p->place <= address)
        if (!execute(p))
            return false;
    return true;
}

static void skip_augmentation(const uint8_t **at)
{
    uint64_t size = take_number(at, false);
    *at += size;
}

/* Takes the entry's addresses to be 32 bits wide, and gives up if they turn out not to be. */
static void interpret(const int32_t *entry, uint64_t start, struct table_search *search)
{
    const int32_t *common = (const void *)&entry[1] - entry[1];
    const char *augmentation = (const char *)&common[2] + 1;
    if ((uint64_t)&entry[2] + entry[2] != start || search->address - start >= (uint32_t)entry[3] ||
        *augmentation != 'z')
        return;
    struct program p = {.at = (const uint8_t *)augmentation, .place = start};
    while (*p.at)
        if (*p.at++ == 'S')
            return; /* a signal's frame */
    p.at++;
    p.code_unit = take_number(&p.at, false);
    p.data_unit = take_number(&p.at, true);
    take_number(&p.at, false);
    skip_augmentation(&p.at);
    if (!run(&p, (const uint8_t *)&common[1] + common[0], search->address))
        return;
    p.at = (const uint8_t *)&entry[4];
    skip_augmentation(&p.at);
    if (run(&p, (const uint8_t *)&entry[1] + entry[0], search->address))
        search->rule = p.rule;
}

static int search_object(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    struct table_search *search = argument;
    const uint32_t *header = NULL;
    bool holds_address = false;
    for (const Elf64_Phdr *s = object->dlpi_phdr; s < object->dlpi_phdr + object->dlpi_phnum; s++) {
        uint64_t start = object->dlpi_addr + s->p_vaddr;
        holds_address |= s->p_type == PT_LOAD && search->address - start < s->p_memsz;
        header = s->p_type == PT_GNU_EH_FRAME ? (const uint32_t *)start : header;
    }
    if (!holds_address || !header || header[0] != TABLE_HEADER || !header[2])
        return holds_address;
    const int32_t (*rows)[2] = (const void *)&header[3];
    uint32_t low = 0, high = header[2] - 1;
    while (low < high) {
        uint32_t middle = (low + high + 1) / 2;
        if ((uint64_t)header + rows[middle][0] <= search->address)
            low = middle;
        else
            high = middle - 1;
    }
    interpret((const void *)header + rows[low][1], (uint64_t)header + rows[low][0], search);
    return true;
}

static struct rule rule_at(uint64_t address)
{
    uint64_t index = hash_step(0, address) % CACHED_RULES;
    union {
        uint64_t bits;
        struct rule rule;
    } found = {cache[index].rule};
    if ((cache[index].key ^ found.bits) != address) {
        struct table_search search = {address, {.base = NOWHERE}};
        dl_iterate_phdr(search_object, &search);
        found.rule = search.rule;
        cache[index].rule = found.bits;
        cache[index].key = address ^ found.bits;
    }
    return found.rule;
}

bool unwind_step(struct frame *frame)
{
    struct rule rule = rule_at(frame->return_address - 1);
    uint64_t top = (rule.base == RSP ? frame->rsp : frame->rbp) + rule.distance;
    if ((rule.base != RSP && rule.base != RBP) || rule.is_outermost ||
        top - frame->rsp - 1 >= LARGEST_FRAME)
        return false;
    uint64_t rbp = rule.saved_rbp ? *(const uint64_t *)(top + rule.saved_rbp) : frame->rbp;
    *frame = (struct frame){((const uint64_t *)top)[-1], top, rbp};
    return frame->return_address;
}

void unwind_forget(void)
{
    for (unsigned i = 0; i < CACHED_RULES; i++)
        if (cache[i].key)
            cache[i].key = cache[i].rule = 0;
}
