/* The kernel's memory, how a call fails, and the one place where the patch replaces a message. */
#include "model/kernel.h"

#include "base/arena.h"

struct kernel kernel PROGRAM_STATE;
struct model_hooks model_hooks;
struct patch model_patch;

static void **escape;
static long escape_result;

void kernel_fail(long result)
{
    escape_result = result;
    __builtin_longjmp(escape, 1);
}

__attribute__((noinline)) long kernel_attempt(long (*function)(const void *), const void *argument)
{
    void *here[5], **outer = escape;
    escape = here;
    long result = __builtin_setjmp(here) ? escape_result : function(argument);
    escape = outer;
    return result;
}

void *kernel_allocate(size_t size)
{
    void *memory = arena_state(size);
    if (!memory)
        kernel_fail(INCONCLUSIVE);
    return memory;
}

void *kernel_copy(const void *bytes, size_t size)
{
    return memcpy(kernel_allocate(size + 1), bytes, size);
}

/* A block's size is two to the power of its class. */
static unsigned class_of(size_t size)
{
    return 64 - __builtin_clzl(MAX(size, 16) - 1);
}

void *kernel_allocate_block(size_t size)
{
    unsigned class = class_of(size);
    if (class >= BLOCK_CLASSES)
        kernel_fail(INCONCLUSIVE);
    void **block = kernel.free_blocks[class];
    if (!block)
        return kernel_allocate(1UL << class);
    kernel.free_blocks[class] = *block;
    return block;
}

void kernel_free_block(void *block, size_t size)
{
    *(void **)block = kernel.free_blocks[class_of(size)];
    kernel.free_blocks[class_of(size)] = block;
}

struct bytes message_bytes(uint32_t index)
{
    if (kernel.hooks->look)
        kernel.hooks->look(index);
    for (uint32_t i = 0; i < model_patch.count; i++)
        if (model_patch.changes[i].message == index)
            return (struct bytes){model_patch.changes[i].data, model_patch.changes[i].size};
    return (struct bytes){plan->messages[index].data, plan->messages[index].size};
}

void message_was_read(uint32_t index)
{
    kernel.stalls = 0;
    if (plan->messages[index].flags & MESSAGE_UNTRUSTED)
        current_process->is_spawned = false;
    if (kernel.hooks->input)
        kernel.hooks->input(index);
    for (uint32_t inner = plan->messages[index].first_decoded; inner;
         inner = plan->messages[inner].next_decoded)
        message_was_read(inner);
}
