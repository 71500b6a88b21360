/* Bucketing crashes without unwinding: by the instruction, and by stack words that look like return
 * addresses. It errs towards splitting one bug, not merging two; Python unwinds properly. */
#include "model/proc/outcome.h"

#include "base/guest.h"
#include "intercept/signals.h"
#include "load/announcement.h"
#include "load/mappings.h"

#define BYTES_SEARCHED (128 * 1024UL)
/* In a static program, abort and assert alone leave about ten return addresses. */
#define CALLERS_HASHED 16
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

static bool is_caller(uint64_t word)
{
    const struct mapping *mapping = word >= PAGE && word < RUNTIME_START ? mappings_at(word) : NULL;
    return mapping && mapping->protection & PROT_EXEC && mapping->kind != MAPPING_C_LIBRARY &&
           follows_call(word);
}

/* Each return address counts once, so that the depth of a recursion makes no difference. */
static size_t find_callers(uint64_t from, uint64_t callers[CALLERS_HASHED])
{
    uint64_t words[64], previous = 0;
    size_t count = 0;
    for (uint64_t at = ROUND_DOWN(from, 8), size; at - from + 8 < BYTES_SEARCHED; at += size) {
        size = sizeof words - at % sizeof words;
        if (!guest_copy(words, (void *)at, size))
            break;
        for (size_t i = 0; i < size / 8; previous = words[i++]) {
            if (words[i] == previous || !is_caller(words[i]))
                continue;
            size_t known = 0;
            while (known < count && callers[known] != words[i])
                known++;
            callers[known] = words[i];
            if (known == count && ++count == CALLERS_HASHED)
                return count;
        }
    }
    return count;
}

struct outcome outcome_here(enum outcome_kind kind, uint32_t code)
{
    struct outcome outcome = {.kind = kind, .code = code};
    if (kind != OUTCOME_SIGNAL && kind != OUTCOME_INCONCLUSIVE && kind != OUTCOME_IDLE)
        return outcome;
    /* A run that ends inside a crash handler, even inconclusively, counts as that crash. */
    struct context interrupted;
    int handled = signal_being_handled(&interrupted);
    if (kind != OUTCOME_SIGNAL && !handled)
        return outcome;
    if (kind != OUTCOME_SIGNAL)
        outcome = (struct outcome){.kind = OUTCOME_SIGNAL, .code = handled};
    const struct context *context = handled ? &interrupted : &current->context;
    uint64_t place = context->rip, top = context->rsp, callers[CALLERS_HASHED];
    const struct mapping *mapping = mappings_at(place);
    /* The instruction at which a stack overflows is arbitrary, so it is left out. */
    bool has_overflowed =
        (handled ?: (int)code) == SIGSEGV && !guest_copy(&(char){0}, (void *)top - 256, 1);
    size_t count = find_callers(has_overflowed ? top + 16 * PAGE : top, callers);
    for (size_t i = 0; i < count; i++)
        outcome.stack += hash_step(has_overflowed ? 0 : i, callers[i]);
    if (has_overflowed)
        return outcome;
    /* A trampoline lies in its object's slot but in no mapping of the program's. */
    bool in_trampoline = !mapping && guest_copy(&(char){0}, (void *)place, 1);
    if (in_trampoline || (mapping && mapping->protection & PROT_EXEC))
        outcome.place = place;
    if (count && (in_trampoline || !outcome.place || mapping->kind == MAPPING_C_LIBRARY))
        outcome.caller = callers[0];
    outcome.caller ^= announced_signature();
    return outcome;
}

bool outcome_is_fault(struct outcome outcome)
{
    return outcome.kind == OUTCOME_SIGNAL &&
           (TRAP_SIGNALS | SIGNAL_BIT(SIGABRT)) & SIGNAL_BIT(outcome.code);
}
