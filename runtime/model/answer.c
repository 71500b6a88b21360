/* The state that all handlers share, and how one of them fails. */
#include "model/answer.h"

#include "base/arena.h"
#include "base/guest.h"

struct model model PROGRAM_STATE;
struct model_hooks model_hooks;
struct patch model_patch;

static void *escape[5];
static long escape_result;

void model_fail(long result)
{
    escape_result = result;
    __builtin_longjmp(escape, 1);
}

void fetch(void *to, uint64_t from, size_t size)
{
    if (from >= RUNTIME_START || !guest_copy(to, (void *)from, size))
        model_fail(-EFAULT);
}

void store(uint64_t to, const void *from, size_t size)
{
    if (to >= RUNTIME_START || !guest_copy((void *)to, from, size))
        model_fail(-EFAULT);
}

void *model_allocate(size_t size)
{
    void *memory = arena_state(size);
    if (!memory)
        model_fail(UNANSWERABLE);
    return memory;
}

__attribute__((noinline)) long model_attempt(handler *answer, const struct call *call)
{
    if (__builtin_setjmp(escape))
        return escape_result;
    return answer(call);
}
