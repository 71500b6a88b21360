/* Breakpoints on comparisons, and decoding their operands. */
#include "fuzz/feedback/cmplog.h"

#include "base/arena.h"
#include "base/guest.h"
#include "base/sys.h"
#include "fuzz/tuning.h"
#include "intercept/gate.h"
#include "load/overlay.h"

#define BREAKPOINT 0xcc

struct breakpoint {
    uint8_t original, hits, misses;
    bool is_set;
};

static struct {
    bool (*seen)(const struct comparison *comparison);
    struct breakpoint **breakpoints; /* for each object with counters, for each comparison */
    uint8_t *stepping_over;
} cmplog;

static uint64_t register_value(const greg_t *registers, unsigned number)
{
    static const uint8_t places[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX,
                                     REG_RSP, REG_RBP, REG_RSI, REG_RDI};
    return registers[number < 8 ? places[number] : REG_R8 + number - 8];
}

static int64_t take_signed(const uint8_t **code, unsigned size)
{
    int32_t wide = 0;
    memcpy(&wide, *code, size);
    *code += size;
    return size == 1 ? (int8_t)wide : size == 2 ? (int16_t)wide : wide;
}

/* The register or memory operand that starts at a ModRM byte. code moves past it. */
static uint64_t modrm_operand(const uint8_t **code, uint8_t rex, const greg_t *registers,
                              unsigned size, unsigned immediate_size)
{
    uint8_t modrm = *(*code)++, mode = modrm >> 6, base = modrm & 7;
    uint64_t address = 0, value = 0;
    if (mode == 3)
        return register_value(registers, base | (rex & 1) << 3);
    bool has_index = base == 4;
    if (has_index) {
        uint8_t sib = *(*code)++, index = (sib >> 3 & 7) | (rex & 2) << 2;
        address = index == 4 ? 0 : register_value(registers, index) << (sib >> 6);
        base = sib & 7;
    }
    bool has_base = mode || base != 5;
    address += has_base ? register_value(registers, base | (rex & 1) << 3) : 0;
    address += mode == 1 ? take_signed(code, 1) : mode == 2 || !has_base ? take_signed(code, 4) : 0;
    if (!has_base && !has_index)
        address += (uint64_t)*code + immediate_size;
    guest_copy(&value, (void *)address, size);
    return value;
}

static bool read_integers(struct comparison *comparison, const greg_t *registers)
{
    const uint8_t *code = (const uint8_t *)comparison->place;
    unsigned size = *code == 0x66 ? (code++, 2) : 4;
    uint8_t rex = (*code & 0xf0) == 0x40 ? *code++ : 0, opcode = *code++;
    uint64_t values[2];
    size = rex & 8 ? 8 : size;
    if (opcode == 0x39 || opcode == 0x3b) {
        values[0] = register_value(registers, (*code >> 3 & 7) | (rex & 4) << 1);
        values[1] = modrm_operand(&code, rex, registers, size, 0);
    } else if (opcode == 0x3d || opcode == 0x81 || opcode == 0x83) {
        unsigned immediate_size = opcode == 0x83 ? 1 : MIN(size, 4);
        values[0] = opcode == 0x3d ? (uint64_t)registers[REG_RAX]
                                   : modrm_operand(&code, rex, registers, size, immediate_size);
        values[1] = take_signed(&code, immediate_size);
    } else {
        return false;
    }
    comparison->size = size;
    for (int i = 0; i < 2; i++)
        memcpy(comparison->operands[i], &values[i], comparison->sizes[i] = size);
    return true;
}

static bool read_arguments(struct comparison *comparison, const greg_t *registers)
{
    comparison->third_argument = registers[REG_RDX];
    for (int i = 0; i < 2; i++) {
        uint64_t address = registers[i ? REG_RSI : REG_RDI];
        comparison->sizes[i] =
            MIN(OPERAND_LIMIT, mappings_at(address + OPERAND_LIMIT) ? PAGE : PAGE - address % PAGE);
        if (!mappings_at(address) ||
            !guest_copy(comparison->operands[i], (void *)address, comparison->sizes[i]))
            return false;
    }
    return true;
}

static struct breakpoint *find_breakpoint(uint64_t place)
{
    size_t count;
    const struct counters *objects = overlay_counters(&count);
    for (size_t i = 0; i < count; i++) {
        const struct binary *binary = objects[i].binary;
        uint64_t linked = place - objects[i].bias;
        for (size_t low = 0, high = cmplog.breakpoints[i] ? binary->comparison_count : 0;
             low < high;) {
            size_t middle = (low + high) / 2;
            if (binary->comparisons[middle] == linked)
                return &cmplog.breakpoints[i][middle];
            if (binary->comparisons[middle] < linked)
                low = middle + 1;
            else
                high = middle;
        }
    }
    return NULL;
}

static bool on_trap(ucontext_t *interrupted)
{
    greg_t *registers = interrupted->uc_mcontext.gregs;
    if (cmplog.stepping_over) {
        *cmplog.stepping_over = BREAKPOINT;
        cmplog.stepping_over = NULL;
        registers[REG_EFL] &= ~TRAP_FLAG;
        return true;
    }
    struct comparison comparison = {.place = registers[REG_RIP] - 1};
    struct breakpoint *breakpoint = find_breakpoint(comparison.place);
    if (!breakpoint || !breakpoint->is_set)
        return false;
    *(uint8_t *)comparison.place = breakpoint->original;
    registers[REG_RIP] = comparison.place;
    bool is_read = read_integers(&comparison, registers) || read_arguments(&comparison, registers);
    breakpoint->misses = is_read && cmplog.seen(&comparison) ? 0 : breakpoint->misses + 1;
    if (++breakpoint->hits < HITS_PER_COMPARISON && breakpoint->misses < MISSES_PER_COMPARISON) {
        cmplog.stepping_over = (uint8_t *)comparison.place;
        registers[REG_EFL] |= TRAP_FLAG;
    }
    return true;
}

/* The trampolines stay, since the stack may hold addresses in them. */
static void set_breakpoints(const struct counters *object, const struct region *text,
                            struct breakpoint *breakpoints)
{
    const struct binary *binary = object->binary;
    if (is_error(sys(mmap, object->bias + text->address, text->size,
                     PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, binary->fd,
                     text->source_offset)))
        return;
    for (size_t i = 0; i < binary->comparison_count; i++) {
        uint8_t *place = (uint8_t *)object->bias + binary->comparisons[i];
        if ((uint64_t)(binary->comparisons[i] - text->address) >= text->size)
            continue;
        breakpoints[i] = (struct breakpoint){.original = *place, .is_set = true};
        *place = BREAKPOINT;
    }
}

void cmplog_start(bool (*seen)(const struct comparison *comparison))
{
    size_t count;
    const struct counters *objects = overlay_counters(&count);
    cmplog.seen = seen;
    cmplog.breakpoints = arena_private(OBJECT_LIMIT * sizeof *cmplog.breakpoints);
    for (size_t i = 0; i < count; i++) {
        const struct binary *binary = objects[i].binary;
        cmplog.breakpoints[i] =
            arena_private(binary->comparison_count * sizeof **cmplog.breakpoints);
        for (size_t n = 0; n < binary->region_count; n++)
            if (binary->regions[n].kind == REGION_TEXT)
                set_breakpoints(&objects[i], &binary->regions[n], cmplog.breakpoints[i]);
    }
    gate_handlers.trap = on_trap;
}
