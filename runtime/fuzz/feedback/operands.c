/* Decoding the instructions that rewriter/passes/compares.py finds. */
#include "fuzz/feedback/operands.h"

#include "base/guest.h"
#include "intercept/modrm.h"

#define VECTOR_SIZE 16
#define ARITHMETIC_FLAGS 0x8d5
#define FLAGS_OF_ZERO 0x44

struct decoder {
    const uint8_t *code;
    uint8_t rex;
    unsigned size;
    ucontext_t *interrupted;
};

static void *register_operand(const struct decoder *decoder, unsigned number)
{
    if (decoder->size == VECTOR_SIZE)
        return &decoder->interrupted->uc_mcontext.fpregs->_xmm[number];
    bool is_second_byte = decoder->size == 1 && !decoder->rex && number >= 4;
    return (uint8_t *)modrm_register(decoder->interrupted, number - 4 * is_second_byte) +
           is_second_byte;
}

static int64_t take_signed(struct decoder *decoder, unsigned size)
{
    int32_t wide = 0;
    memcpy(&wide, decoder->code, size);
    decoder->code += size;
    return size == 1 ? (int8_t)wide : size == 2 ? (int16_t)wide : wide;
}

/* The register or memory operand that starts at a ModRM byte, which it moves past. */
static void *modrm_operand(struct decoder *d, unsigned immediate_size)
{
    if (*d->code >= 0xc0)
        return register_operand(d, (*d->code++ & 7) | (d->rex & 1) << 3);
    return (void *)modrm_address(&d->code, d->rex, immediate_size, d->interrupted);
}

/* False if it is a call. */
static bool decode(struct comparison *comparison, ucontext_t *interrupted)
{
    struct decoder d = {(const uint8_t *)comparison->place, 0, 4, interrupted};
    d.size = *d.code == 0x66 ? (d.code++, 2) : 4;
    d.rex = (*d.code & 0xf0) == 0x40 ? *d.code++ : 0;
    uint8_t opcode = *d.code++;
    /* pcmpeqb and pxor; then cmp and xor, in both directions and for bytes too. */
    bool is_vector = d.size == 2 && opcode == 0x0f && (*d.code == 0x74 || *d.code == 0xef);
    bool has_register = is_vector || (opcode & 0xf4) == 0x30;
    comparison->result = is_vector ? 0 : (opcode & 0xfc) == 0x30 ? !(opcode & 2) : -1;
    comparison->result_byte = is_vector && *d.code == 0x74 ? 0xff : 0;
    comparison->is_reversed = has_register && !(opcode & 2);
    d.code += is_vector;
    d.size = is_vector ? VECTOR_SIZE : !(opcode & 1) ? 1 : d.rex & 8 ? 8 : d.size;
    if (has_register) {
        comparison->form = is_vector ? COMPARES_VECTORS : COMPARES_INTEGERS;
        comparison->homes[0] = register_operand(&d, (*d.code >> 3 & 7) | (d.rex & 4) << 1);
        comparison->homes[1] = modrm_operand(&d, 0);
    } else if ((opcode | 1) == 0x3d || (opcode | 1) == 0x81 || opcode == 0x83) {
        unsigned immediate_size = opcode == 0x83 ? 1 : MIN(d.size, 4);
        comparison->form = COMPARES_WITH_IMMEDIATE;
        comparison->homes[0] =
            opcode < 0x80 ? modrm_register(interrupted, 0) : modrm_operand(&d, immediate_size);
        int64_t immediate = take_signed(&d, immediate_size);
        comparison->homes[1] = memcpy(comparison->operands[1], &immediate, sizeof immediate);
    } else {
        return false;
    }
    comparison->length = (uint64_t)d.code - comparison->place;
    comparison->counted = comparison->sizes[0] = comparison->sizes[1] = d.size;
    return true;
}

bool operands_read(struct comparison *comparison, ucontext_t *interrupted, size_t limit)
{
    const greg_t *registers = interrupted->uc_mcontext.gregs;
    comparison->place = registers[REG_RIP];
    if (!decode(comparison, interrupted)) {
        comparison->form = COMPARES_ARGUMENTS;
        comparison->counted = registers[REG_RDX];
        for (int i = 0; i < 2; i++) {
            uint64_t address = registers[i ? REG_RSI : REG_RDI];
            if (!mappings_at(address))
                return false;
            comparison->homes[i] = (void *)address;
            comparison->sizes[i] =
                MIN(limit, mappings_at(address + limit) ? PAGE : PAGE - address % PAGE);
        }
    }
    return guest_copy(comparison->operands[0], comparison->homes[0], comparison->sizes[0]) &&
           guest_copy(comparison->operands[1], comparison->homes[1], comparison->sizes[1]);
}

#define CALL_OPCODE 0xe8
#define CALL_SIZE 5

static bool emulate_call(const uint8_t *code, greg_t *registers)
{
    uint64_t next = (uint64_t)code + CALL_SIZE;
    int32_t distance;
    if (*code != CALL_OPCODE || !guest_copy((void *)registers[REG_RSP] - 8, &next, sizeof next))
        return false;
    memcpy(&distance, code + 1, sizeof distance);
    registers[REG_RSP] -= 8, registers[REG_RIP] = next + distance;
    return true;
}

bool operands_emulate(const struct comparison *c, ucontext_t *interrupted)
{
    greg_t *registers = interrupted->uc_mcontext.gregs;
    if (c->form == COMPARES_ARGUMENTS)
        return emulate_call((const uint8_t *)c->place, registers);
    if (c->result >= 0)
        return false;
    /* With the operands in the top bits, one subtraction serves for all sizes. */
    unsigned shift = 64 - 8 * c->sizes[0];
    uint64_t left = (uint64_t)operand_value(c, c->is_reversed) << shift;
    uint64_t right = (uint64_t)operand_value(c, !c->is_reversed) << shift;
    int64_t difference;
    bool overflows = __builtin_sub_overflow((int64_t)left, (int64_t)right, &difference);
    registers[REG_EFL] = (registers[REG_EFL] & ~ARITHMETIC_FLAGS) | (left < right) |
                         !__builtin_parity((uint8_t)((uint64_t)difference >> shift)) << 2 |
                         !difference << 6 | (difference < 0) << 7 | overflows << 11;
    registers[REG_RIP] += c->length;
    return true;
}

/* With the other side. An argument may point to code, which a breakpoint has left writable and no
 * snapshot restores. */
static bool overwrite(const struct comparison *c, int side, size_t size)
{
    const struct mapping *mapping = mappings_at((uint64_t)c->homes[side]);
    return mapping && mapping->protection & PROT_WRITE &&
           guest_copy(c->homes[side], c->operands[!side], size);
}

void operands_take_as_equal(const struct comparison *c, size_t size, ucontext_t *interrupted)
{
    greg_t *registers = interrupted->uc_mcontext.gregs;
    uint8_t result[VECTOR_SIZE];
    if (c->form == COMPARES_ARGUMENTS) {
        if (memcmp(c->operands[0], c->operands[1], size) && !overwrite(c, 0, size))
            overwrite(c, 1, size);
        return;
    }
    if (c->result >= 0) {
        bool is_register = (size_t)((greg_t *)c->homes[c->result] - registers) < NGREG;
        guest_copy(c->homes[c->result], memset(result, c->result_byte, sizeof result),
                   is_register && c->sizes[0] == 4 ? 8 : c->sizes[0]);
    }
    if (c->form != COMPARES_VECTORS)
        registers[REG_EFL] = (registers[REG_EFL] & ~ARITHMETIC_FLAGS) | FLAGS_OF_ZERO;
    registers[REG_RIP] += c->length;
}

int64_t operand_value(const struct comparison *comparison, int side)
{
    uint64_t value = 0;
    unsigned unused_bits = 64 - 8 * comparison->sizes[side];
    memcpy(&value, comparison->operands[side], comparison->sizes[side]);
    return (int64_t)(value << unused_bits) >> unused_bits;
}
