/* Telling faults apart without unwinding: by the instruction, and for one inside the C library
 * also by the nearest return address on the stack that leads out of it. */
#include "model/outcome.h"

#include "base/guest.h"
#include "intercept/thread.h"
#include "load/mappings.h"

#define WORDS_SEARCHED 4096
#define LONGEST_CALL 7

static bool follows_call(uint64_t address)
{
    uint8_t code[LONGEST_CALL];
    if (!guest_copy(code, (void *)address - sizeof code, sizeof code))
        return false;
    for (int size = 2; size <= LONGEST_CALL; size++)
        if (code[LONGEST_CALL - size] == 0xff && (code[LONGEST_CALL - size + 1] & 0x38) == 0x10)
            return true;
    return code[LONGEST_CALL - 5] == 0xe8;
}

static uint64_t find_caller(const uint64_t *stack)
{
    uint64_t word;
    for (int i = 0; i < WORDS_SEARCHED && guest_copy(&word, stack + i, sizeof word); i++) {
        const struct mapping *mapping = mappings_at(word);
        if (mapping && mapping->protection & PROT_EXEC && mapping->kind != MAPPING_C_LIBRARY &&
            follows_call(word))
            return word;
    }
    return 0;
}

struct outcome outcome_here(enum outcome_kind kind, uint32_t code)
{
    struct outcome outcome = {kind, code, 0, 0};
    if (kind != OUTCOME_SIGNAL)
        return outcome;
    uint64_t place = current->context.rip;
    const struct mapping *mapping = mappings_at(place);
    /* A trampoline lies in its object's slot but in no mapping of the program's. */
    bool in_trampoline = !mapping && guest_copy(&(char){0}, (void *)place, 1);
    if (in_trampoline || (mapping && mapping->protection & PROT_EXEC))
        outcome.place = place;
    if (in_trampoline || !outcome.place || mapping->kind == MAPPING_C_LIBRARY)
        outcome.caller = find_caller((uint64_t *)current->context.rsp);
    return outcome;
}
