/* A stub for each interposed function. */
#include "load/interposing.h"

#include "base/guest.h"
#include "load/memory.h"

long (*interposing_handler)(uint32_t, interposed_function *, void *, void *, size_t, void *);

static struct {
    const struct binary *due;
    uint64_t due_bias;
    uint32_t count, kinds[INTERPOSED_LIMIT];
    interposed_function *real[INTERPOSED_LIMIT];
} interposing PROGRAM_STATE;

#define EIGHT(X, a, b, c, d, e, f, g, h) X(a) X(b) X(c) X(d) X(e) X(f) X(g) X(h)
#define EACH_STUB(X)                                                                               \
    EIGHT(X, 0, 1, 2, 3, 4, 5, 6, 7)                                                               \
    EIGHT(X, 8, 9, 10, 11, 12, 13, 14, 15) EIGHT(X, 16, 17, 18, 19, 20, 21, 22, 23)
#define DEFINE_STUB(n)                                                                             \
    static long stub_##n(void *a, void *b, size_t c, void *d)                                      \
    {                                                                                              \
        return interposing_handler(interposing.kinds[n], interposing.real[n], a, b, c, d);         \
    }
#define LIST_STUB(n) stub_##n,

EACH_STUB(DEFINE_STUB)
static interposed_function *const stubs[INTERPOSED_LIMIT] = {EACH_STUB(LIST_STUB)};

void interposing_note(const struct binary *binary, uint64_t bias)
{
    if (binary->interposed_count && interposing_handler)
        interposing.due = binary, interposing.due_bias = bias;
}

void interposing_settle(void)
{
    const struct binary *binary = interposing.due;
    if (!binary)
        return;
    interposing.due = NULL;
    for (uint32_t i = 0; i < binary->interposed_count && interposing.count < INTERPOSED_LIMIT;
         i++) {
        const struct interposed *symbol = &binary->interposed[i];
        uint64_t place = interposing.due_bias + symbol->place, page = ROUND_DOWN(place, PAGE);
        uint64_t value = (uint64_t)stubs[interposing.count] - interposing.due_bias;
        const struct mapping *mapping = mappings_at(place);
        int protection = mapping ? mapping->protection : 0;
        /* Changing the protection of code would drop its overlay. */
        if (protection & PROT_EXEC || memory_mprotect(page, PAGE, READ_WRITE))
            continue;
        guest_copy((void *)place, &value, sizeof value);
        memory_mprotect(page, PAGE, protection);
        interposing.kinds[interposing.count] = symbol->kind;
        interposing.real[interposing.count++] = (void *)(interposing.due_bias + symbol->value);
    }
}

void interposing_forget(void)
{
    interposing.due = NULL, interposing.count = 0;
}
