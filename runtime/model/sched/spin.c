/* A thread's state is taken to be its registers and the memory near the top of its stack. */
#include "model/sched/spin.h"

#include "base/guest.h"
#include "intercept/gate.h"
#include "load/mappings.h"

#define STEPS_TO_REPEAT 128
#define STEPS_TO_LOOP 2000
#define LOOP_TURNS 2
#define RED_ZONE 128
#define STACK_WORDS 64
#define VECTOR_WORDS 32

static struct {
    enum spin_probe kind;
    uint64_t place, stack, state;
    uint64_t head, outermost; /* of the loop with the highest stack pointer so far */
    uint32_t steps_left, turns;
    bool was_proved;
} probe;

static uint64_t state_of(const ucontext_t *interrupted)
{
    const greg_t *registers = interrupted->uc_mcontext.gregs;
    const uint64_t *vectors = (const void *)interrupted->uc_mcontext.fpregs->_xmm;
    uint64_t hash = 0, words[STACK_WORDS] = {0};
    guest_copy(words, (void *)registers[REG_RSP] - RED_ZONE, sizeof words);
    for (int i = 0; i < REG_RIP; i++)
        hash = hash_step(hash, registers[i]);
    for (size_t i = 0; i < VECTOR_WORDS; i++)
        hash = hash_step(hash, vectors[i]);
    for (size_t i = 0; i < STACK_WORDS; i++)
        hash = hash_step(hash, words[i]);
    return hash;
}

void spin_start_probe(ucontext_t *interrupted, enum spin_probe kind)
{
    const greg_t *registers = interrupted->uc_mcontext.gregs;
    probe.kind = kind;
    probe.place = registers[REG_RIP], probe.stack = registers[REG_RSP];
    probe.outermost = probe.head = 0;
    probe.state = kind == SPIN_IF_REPEATING ? state_of(interrupted) : 0;
    probe.steps_left = kind == SPIN_IF_REPEATING ? STEPS_TO_REPEAT : STEPS_TO_LOOP;
    interrupted->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
}

/* Of the outermost loop that the steps show. A jump between a trampoline and its object's code is
 * no loop. */
static bool is_at_loop_head(uint64_t place, uint64_t stack)
{
    bool has_looped = place <= probe.place && stack == probe.stack &&
                      !mappings_at(place) == !mappings_at(probe.place);
    probe.place = place, probe.stack = stack;
    if (has_looped && place == probe.head && stack == probe.outermost &&
        ++probe.turns == LOOP_TURNS)
        return true;
    if (has_looped && (stack > probe.outermost || (stack == probe.outermost && place < probe.head)))
        probe.outermost = stack, probe.head = place, probe.turns = 0;
    return probe.steps_left == 1;
}

bool spin_step(ucontext_t *interrupted)
{
    greg_t *registers = interrupted->uc_mcontext.gregs;
    uint64_t place = registers[REG_RIP];
    bool is_time = false;
    if (gate_is_runtime(place))
        probe.steps_left = 0;
    else if (probe.steps_left && probe.kind == SPIN_AT_LOOP_HEAD)
        is_time = is_at_loop_head(place, registers[REG_RSP]);
    else if (probe.steps_left && place == probe.place && state_of(interrupted) == probe.state)
        is_time = probe.was_proved = true;
    probe.steps_left = is_time || !probe.steps_left ? 0 : probe.steps_left - 1;
    if (!probe.steps_left)
        registers[REG_EFL] &= ~TRAP_FLAG;
    return is_time;
}

bool spin_was_proved(void)
{
    return probe.was_proved;
}
