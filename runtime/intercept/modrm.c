/* Decoding ModRM and SIB bytes. */
#include "intercept/modrm.h"

greg_t *modrm_register(ucontext_t *interrupted, unsigned number)
{
    static const uint8_t places[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX,
                                     REG_RSP, REG_RBP, REG_RSI, REG_RDI};
    return &interrupted->uc_mcontext.gregs[number < 8 ? places[number] : REG_R8 + number - 8];
}

uint64_t modrm_address(const uint8_t **code, uint8_t rex, unsigned immediate_size,
                       ucontext_t *interrupted)
{
    const uint8_t *next = *code;
    uint8_t modrm = *next++, mode = modrm >> 6, base = modrm & 7;
    uint64_t address = 0;
    if (base == 4) {
        uint8_t sib = *next++, index = (sib >> 3 & 7) | (rex & 2) << 2;
        address = index == 4 ? 0 : (uint64_t)*modrm_register(interrupted, index) << (sib >> 6);
        base = sib & 7;
    }
    bool has_base = mode || base != 5;
    address += has_base ? *modrm_register(interrupted, base | (rex & 1) << 3) : 0;
    if (mode == 1)
        address += (int8_t)*next++;
    else if (mode == 2 || !has_base)
        address += *(const int32_t *)next, next += sizeof(int32_t);
    *code = next;
    return address + (modrm_is_rip_relative(modrm) ? (uint64_t)next + immediate_size : 0);
}

struct bytes modrm_unlocked_update(ucontext_t *interrupted)
{
    const uint8_t *code = (const uint8_t *)interrupted->uc_mcontext.gregs[REG_RIP];
    unsigned size = *code == 0x66 ? (code++, 2) : 4;
    uint8_t rex = (*code & 0xf0) == 0x40 ? *code++ : 0, opcode = *code++;
    /* add, or, adc, sbb, and, sub and xor, with a register or an immediate; not, neg; inc, dec. */
    bool has_immediate = (opcode & 0xfc) == 0x80;
    bool updates = (opcode < 0x38 && !(opcode & 6)) || (has_immediate && (*code & 0x38) != 0x38) ||
                   ((opcode | 1) == 0xf7 && (*code & 0x30) == 0x10) ||
                   ((opcode | 1) == 0xff && !(*code & 0x30));
    if (!updates || *code >= 0xc0)
        return (struct bytes){0};
    size = !(opcode & 1) ? 1 : rex & 8 ? 8 : size;
    unsigned immediate_size = opcode == 0x81 ? MIN(size, 4) : has_immediate;
    return (struct bytes){(void *)modrm_address(&code, rex, immediate_size, interrupted), size};
}
