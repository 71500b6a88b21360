/* Picking the comparisons that may be checksums, forcing them, and dropping those that are not. */
#include "fuzz/feedback/checksums.h"

#include "base/arena.h"
#include "base/bytes.h"
#include "base/plan.h"
#include "base/report.h"
#include "intercept/breakpoints.h"

#define NOTE_SLOTS 1024
#define SEEN_SLOTS (1UL << 22)
#define FEWEST_BYTES 4
#define FEWEST_HEX_DIGITS 8
#define FEWEST_UNKNOWN_BYTES 16

enum standing {
    RESTING,
    ON_TRIAL,
    PROVEN,
    WALL
};
/* How a comparison gets at its values: whole, one byte at each hit, or as strings of hex digits. */
enum access {
    AS_IS,
    BYTEWISE,
    AS_HEX
};

struct checksum {
    const struct binary *binary;
    uint32_t index;
    enum standing standing;
    enum access access;
    bool is_wide;     /* too wide to be passed by luck, or to be a hash table's */
    bool is_frequent; /* some run has had more hits of it than a digest would have */
    bool was_passed;  /* by the input that it was first seen with */
    uint32_t hits, repairs, failures, lost_finds;
    uint32_t new_values[2]; /* runs in which this side alone had a value that was never seen */
};

/* What a cmplog run has shown of a comparison. */
struct note {
    struct checksum checksum;
    struct value value;
    bool differs, looks_random;
};

static struct {
    uint32_t count, changes;
    struct checksum list[CHECKSUM_LIMIT];
    uint16_t nominations[UINT16_MAX];
    bool seen[SEEN_SLOTS];
} *shared;

static struct {
    struct note notes[NOTE_SLOTS];
    uint32_t count, hits;
    bool is_watched, forces_repairable, forces_all, is_replacement, was_forced;
    struct observation observations[OBSERVATION_LIMIT];
} *own;

void checksums_start(void)
{
    shared = arena_shared(sizeof *shared);
}

void checksums_start_job(void)
{
    own = arena_shared(sizeof *own);
}

static uint64_t hash_of(const struct binary *binary, uint32_t index)
{
    return hash_step(hash_step(0, (uint64_t)binary), index);
}

static struct bytes operand(const struct comparison *comparison, int side)
{
    return (struct bytes){comparison->operands[side], comparison->sizes[side]};
}

static enum access access_of(const struct comparison *c)
{
    if (comparison_is_of_integers(c))
        return integer_fits(operand_value(c, 0), 1) && integer_fits(operand_value(c, 1), 1);
    size_t digits = bytes_span(operand(c, 0), is_hex_digit);
    return c->form == COMPARES_ARGUMENTS && digits >= FEWEST_HEX_DIGITS ? AS_HEX : AS_IS;
}

/* How many bytes it compares, or 0 if it is no comparison of that kind. */
static size_t size_of(const struct comparison *c, enum access access)
{
    size_t room = MIN(c->sizes[0], c->sizes[1]);
    if (access == AS_HEX)
        return MIN(room, MIN(bytes_span(operand(c, 0), is_hex_digit),
                             bytes_span(operand(c, 1), is_hex_digit)));
    return access == BYTEWISE ? 1 : c->counted <= DIGEST_LIMIT ? MIN(c->counted, room) : 0;
}

static bool operands_differ(const struct comparison *c, size_t size)
{
    return memcmp(c->operands[0], c->operands[1],
                  comparison_is_of_integers(c) ? c->sizes[0] : size);
}

static bool is_random(struct bytes bytes)
{
    size_t dull = 0;
    for (size_t i = 0; i < bytes.size; i++)
        dull +=
            !bytes.data[i] || bytes.data[i] == 0xff || (i && bytes.data[i] == bytes.data[i - 1]);
    return dull <= bytes.size / 8 && bytes_span(bytes, is_in_text) < bytes.size;
}

/* Whether the next instructions test eax, put it in a local variable, or return it. A `cmp` of it
 * has a breakpoint for its first byte. */
static bool is_result_used(const struct comparison *call)
{
    static const char *const uses[] = {"\x85\xc0", "\x84\xc0", "\xcc\xf8", "\x89\x45", "\xc9\xc3"};
    struct bytes code = {(const uint8_t *)call->place + 5, 6};
    for (size_t i = 0; i < COUNT(uses); i++)
        if (bytes_find(code, (struct bytes){(const uint8_t *)uses[i], 2}, 0) >= 0)
            return true;
    return false;
}

/* Whether the next instruction asks which side is greater, as a check of bounds does. */
static bool is_ordering(const struct comparison *c)
{
    const uint8_t *next = (const uint8_t *)c->place + c->length;
    next += (*next & 0xf0) == 0x40;
    uint8_t opcode = *next == 0x0f ? next[1] : *next, row = opcode & 0xf0;
    /* cmovcc, jcc and setcc end in their condition, and 4 and 5 are "equal" and "not equal". */
    bool is_conditional = *next == 0x0f ? row == 0x40 || row == 0x80 || row == 0x90 : row == 0x70;
    return is_conditional && (opcode & 0x0e) != 4;
}

/* Whether it may compare a digest with one that the input does not hold. */
static bool looks_random(const struct comparison *c, enum access access, size_t size)
{
    if (c->form == COMPARES_ARGUMENTS && size < FEWEST_UNKNOWN_BYTES)
        return false;
    return access == AS_HEX ||
           (size >= FEWEST_BYTES && is_random((struct bytes){c->operands[0], size}) &&
            is_random((struct bytes){c->operands[1], size}));
}

static void append(struct value *value, const uint8_t *bytes, size_t size)
{
    size = MIN(size, (size_t)DIGEST_LIMIT - value->size);
    memcpy(value->bytes + value->size, bytes, size);
    value->size += size;
}

bool checksums_note(const struct comparison *c)
{
    struct note *note = &own->notes[hash_of(c->binary, c->index) % NOTE_SLOTS];
    bool is_known = note->checksum.binary == c->binary && note->checksum.index == c->index;
    if (!is_known && (c->hits || note->checksum.binary))
        return false;
    enum access access = is_known ? note->checksum.access : access_of(c);
    size_t size = size_of(c, access);
    bool differs = operands_differ(c, size);
    if (!is_known) {
        bool is_random = looks_random(c, access, size);
        bool is_variable = c->form != COMPARES_WITH_IMMEDIATE && c->homes[0] != c->homes[1];
        if (!size || !(is_random || (is_variable && !differs)) ||
            (c->form == COMPARES_ARGUMENTS ? !is_result_used(c) : is_ordering(c)))
            return false;
        *note = (struct note){{c->binary, c->index, .access = access}, .looks_random = is_random};
        note->value.is_integer = comparison_is_of_integers(c) && access == AS_IS;
    }
    if (!is_known || access == BYTEWISE)
        append(&note->value, c->operands[0], size);
    note->differs |= differs;
    return note->checksum.hits++ < FEWEST_UNKNOWN_BYTES && !note->differs;
}

/* Words are compared with words all the time, and so are small numbers and addresses. */
static bool could_be_stored(const struct value *value)
{
    struct bytes bytes = {value->bytes, value->size};
    uint64_t number = 0;
    memcpy(&number, bytes.data, MIN(bytes.size, sizeof number));
    if (value->is_integer)
        return !mappings_at(number) && number != (1UL << (8 * bytes.size - 1) << 1) - 1;
    return bytes.size >= FEWEST_BYTES &&
           (is_random(bytes) || bytes_span(bytes, is_hex_digit) >= FEWEST_HEX_DIGITS);
}

static void put_on_trial(const struct checksum *new)
{
    struct checksum *known = shared->list, *end = known + MIN(shared->count, CHECKSUM_LIMIT);
    while (known < end && (known->binary != new->binary || known->index != new->index))
        known++;
    if (known == end) {
        uint32_t slot = __atomic_fetch_add(&shared->count, 1, __ATOMIC_RELAXED);
        if (slot >= CHECKSUM_LIMIT)
            return;
        *(known = &shared->list[slot]) = *new;
    }
    if (known->standing == RESTING)
        known->hits = 0, known->standing = ON_TRIAL, shared->changes++;
}

void checksums_nominate(const struct entry *entry)
{
    struct haystack haystack;
    long budget = NOMINATION_BYTES, size = 0;
    haystack_fill(&haystack, &entry->patch, entry->latest_message, entry->targets,
                  entry->target_count);
    for (uint32_t i = 0; i < haystack.count; i++)
        size += haystack.bytes[i].size;
    for (struct note *note = own->notes; note < own->notes + NOTE_SLOTS; note++) {
        struct checksum new = note->checksum;
        note->checksum.binary = NULL;
        new.was_passed = !note->differs;
        if (!new.binary || !could_be_stored(&note->value))
            continue;
        /* One that has failed its trial gets further ones, ever more rarely. */
        uint16_t *count = &shared->nominations[hash_of(new.binary, new.index) % UINT16_MAX];
        if (!is_power_of_two(++*count))
            continue;
        if ((note->looks_random && new.hits <= DIGEST_HITS) ||
            (!note->differs && (budget -= size) > -size && haystack_has(&haystack, &note->value)))
            put_on_trial(&new);
    }
}

static bool is_armed(const struct checksum *checksum)
{
    return checksum->standing == ON_TRIAL || checksum->standing == PROVEN;
}

bool checksums_are_suspected(void)
{
    for (uint32_t i = 0; i < MIN(shared->count, CHECKSUM_LIMIT); i++)
        if (is_armed(&shared->list[i]))
            return true;
    return false;
}

static void observe(struct checksum *checksum, const struct comparison *c, size_t size,
                    bool differs)
{
    struct observation *last = &own->observations[own->count - !!own->count];
    if (!own->count || last->checksum != checksum || checksum->access != BYTEWISE ||
        last->values[0].size == DIGEST_LIMIT) {
        if (own->count == OBSERVATION_LIMIT)
            return;
        last = &own->observations[own->count++];
        last->checksum = checksum, last->differs = false;
        last->values[0].size = last->values[1].size = 0;
    }
    for (int i = 0; i < 2; i++) {
        last->values[i].is_integer = comparison_is_of_integers(c) && checksum->access == AS_IS;
        append(&last->values[i], c->operands[i], size);
    }
    last->differs |= differs;
    size_t least = c->form == COMPARES_WITH_IMMEDIATE ? FEWEST_BYTES : 2 * FEWEST_BYTES;
    checksum->is_wide |=
        last->values->size >= least && is_random((struct bytes){last->values->bytes, least});
    checksum->is_frequent |= own->count > DIGEST_HITS && last[-DIGEST_HITS].checksum == checksum;
}

static bool on_comparison(void *context, ucontext_t *interrupted)
{
    struct checksum *checksum = context;
    struct comparison comparison;
    if (own->is_watched && is_armed(checksum) &&
        (++own->hits > CHECKSUM_HITS_PER_RUN ||
         (checksum->standing == ON_TRIAL && ++checksum->hits > TRIAL_HITS)))
        checksum->standing = RESTING;
    if (own->is_watched && is_armed(checksum) &&
        operands_read(&comparison, interrupted, DIGEST_LIMIT)) {
        size_t size = size_of(&comparison, checksum->access);
        bool differs = operands_differ(&comparison, size);
        observe(checksum, &comparison, size, differs);
        bool is_promising = checksum->repairs || (checksum->was_passed && own->is_replacement);
        if (!differs || (is_promising ? own->forces_repairable : own->forces_all)) {
            operands_take_as_equal(&comparison, size, interrupted);
            own->was_forced |= differs;
        }
        if (interrupted->uc_mcontext.gregs[REG_RIP] == (greg_t)comparison.place)
            operands_emulate(&comparison, interrupted);
    }
    return is_armed(checksum);
}

static void arm(struct checksum *checksum)
{
    size_t count;
    for (const struct counters *object = overlay_counters(&count); count--; object++) {
        if (object->binary != checksum->binary)
            continue;
        uint32_t copy = object->binary->copies[checksum->index];
        if (!(copy & COMPARISON_OVERWRITTEN))
            breakpoint_set(object->bias + object->binary->comparisons[checksum->index],
                           on_comparison, checksum);
        if ((copy &= ~COMPARISON_OVERWRITTEN))
            breakpoint_set(object->bias + copy, on_comparison, checksum);
    }
}

/* The code for a wrong checksum has to run too. */
void checksums_choose(struct random *random)
{
    uint32_t roll = random && shared->count ? random_below(random, UNFORCED_ODDS) : 1;
    own->is_replacement = !random;
    own->forces_repairable = roll, own->forces_all = roll >= UNFORCED_ODDS / 2;
}

void checksums_begin_run(void)
{
    static uint32_t changes;
    if (!shared->count)
        return;
    breakpoints_settle();
    for (uint32_t i = 0; changes != shared->changes && i < MIN(shared->count, CHECKSUM_LIMIT); i++)
        if (is_armed(&shared->list[i]))
            arm(&shared->list[i]);
    changes = shared->changes;
    own->count = own->hits = own->was_forced = 0, own->is_watched = true;
}

static bool is_new(const struct checksum *checksum, const struct value *value)
{
    uint64_t hash = (uint64_t)checksum;
    for (size_t i = 0; i < value->size; i++)
        hash = hash_step(hash, value->bytes[i]);
    return !__atomic_exchange_n(&shared->seen[hash % SEEN_SLOTS], true, __ATOMIC_RELAXED);
}

/* A magic number may be compared with a few of its bits masked. */
static bool is_in_input(struct haystack *haystack, const struct checksum *checksum,
                        const struct value *value)
{
    return haystack_has(haystack, value) ||
           (checksum->is_wide && value->is_integer && haystack_has_most(haystack, value));
}

/* A checksum shows in that one side keeps taking new values, which the input does not hold. */
bool checksums_end_run(const struct patch *patch, uint32_t mutated, const struct run *run)
{
    struct haystack haystack;
    own->is_watched = false;
    for (struct observation *each = own->observations; each < own->observations + own->count;
         each++) {
        struct checksum *checksum = each->checksum;
        if (checksum->standing != ON_TRIAL)
            continue;
        bool news[] = {is_new(checksum, &each->values[0]), is_new(checksum, &each->values[1])};
        if (!each->differs || (!each->values->is_integer && each->values->size < FEWEST_BYTES))
            continue;
        haystack_fill(&haystack, patch, mutated, run->targets, run->target_count);
        for (int side = 0; side < 2; side++)
            news[side] = news[side] && !is_in_input(&haystack, checksum, &each->values[side]);
        if (news[0] != news[1] && ++checksum->new_values[news[1]] >= NEW_VALUES_TO_PROVE)
            checksum->standing = PROVEN;
    }
    return own->was_forced;
}

bool checksums_await_repair(void)
{
    for (const struct observation *each = own->observations; each < own->observations + own->count;
         each++)
        if (each->differs && each->checksum->standing == PROVEN && !each->checksum->repairs)
            return true;
    return false;
}

const struct observation *checksums_observed(uint32_t *count)
{
    return *count = own->count, own->observations;
}

int checksum_stored_side(const struct checksum *checksum)
{
    return checksum->new_values[0] > checksum->new_values[1];
}

void checksum_note_repair(struct checksum *checksum, bool has_worked, bool had_find)
{
    checksum->lost_finds += had_find && !has_worked;
    checksum->repairs += has_worked, checksum->failures += !has_worked;
    bool is_wall = checksum->lost_finds >= FAILURES_AT_WALL;
    if (checksum->repairs || (!is_wall && checksum->failures < FAILURES_TO_GIVE_UP) ||
        checksum->standing != PROVEN)
        return;
    checksum->standing = WALL;
    struct wall wall = {checksum->binary - plan->binaries,
                        checksum->binary->comparisons[checksum->index]};
    if (checksum->is_wide && !checksum->is_frequent && is_wall)
        report_text(REPORT_WALL, (struct bytes){(uint8_t *)&wall, sizeof wall});
}
