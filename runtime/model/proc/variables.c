/* Giving the program changed arguments and variables, before it runs code of its own. */
#include "model/proc/variables.h"

#include <elf.h>

#include "intercept/breakpoints.h"
#include "intercept/gate.h"
#include "load/launch.h"
#include "load/memory.h"
#include "model/kernel.h"

/* The index of the message of a variable, or -1. */
static long message_of(uint32_t position)
{
    const struct world *world = kernel.world;
    for (uint32_t i = 0; i < world->variable_count; i++) {
        uint32_t index = plan->nodes[world->first_variable_node + i].first_message;
        if (plan->messages[index].value == position)
            return index;
    }
    return -1;
}

/* Returns the end of the copy. */
static char *move_string(char **pointer, char *to, long message)
{
    size_t size = strlen(*pointer);
    struct bytes value = {0};
    if (message >= 0) {
        value = message_bytes(message);
        for (size = 1; (*pointer)[size - 1] != '=';)
            size++;
    }
    *pointer = memcpy(to, *pointer, size);
    memcpy(to + size, value.data, value.size);
    /* A NUL in the value ends it, and the next string follows at once. */
    to[size + value.size] = 0;
    return to + strlen(to) + 1;
}

/* They all move, since a program that sets its title relies on their lying end to end. */
static bool move_strings(size_t added, const struct bytes *arguments)
{
    struct process *process = current_process;
    size_t size = process->arguments.size + process->environment.size + added;
    long start = memory_place(0, size, 0, false);
    if (is_error(start) ||
        is_error(memory_map(mapping_of(start, start + size, READ_WRITE, 0), ANONYMOUS, -1, 0)))
        return false;
    char **variables = launch_environment(), **argument = variables - 1, *end = (char *)start;
    for (size_t i = 0; i < process->arguments.size; i++)
        argument -= !process->arguments.data[i];
    do
        end = move_string(argument++, end, -1);
    while (*argument && !arguments);
    if (arguments && arguments->size) {
        end = (char *)memcpy(end, arguments->data, arguments->size) + arguments->size;
        end += end[-1] != 0;
    }
    process->arguments = (struct bytes){(uint8_t *)start, end - (char *)start};
    process->environment.data = (uint8_t *)end;
    for (uint32_t position = 0; variables[position]; position++)
        end = move_string(&variables[position], end, message_of(position));
    process->environment.size = (uint8_t *)end - process->environment.data;
    return true;
}

/* The number of arguments may have changed, so the entry point gets a new table below the old. */
static uint64_t push_table(uint64_t below)
{
    struct process *process = current_process;
    struct bytes arguments = process->arguments;
    char **variables = launch_environment();
    size_t count = 0, variable_count = 0;
    for (size_t i = 0; i < arguments.size; i++)
        count += !arguments.data[i];
    while (variables[variable_count++])
        continue;
    size_t size = (count + 2 + variable_count) * sizeof(char *) + process->auxiliary.size;
    uint64_t *table = (uint64_t *)ROUND_DOWN(below - size, 16), *out = table;
    *out++ = count;
    for (const char *each = (const char *)arguments.data; count--; each += strlen(each) + 1)
        *out++ = (uint64_t)each;
    *out++ = 0;
    memcpy(out, variables, variable_count * sizeof *out);
    memcpy(out + variable_count, process->auxiliary.data, process->auxiliary.size);
    return (uint64_t)table;
}

static bool on_entry(void *context, ucontext_t *interrupted)
{
    greg_t *stack = &interrupted->uc_mcontext.gregs[REG_RSP];
    return (void)context, *stack = push_table(*stack), false;
}

static uint64_t auxiliary_value(uint64_t type)
{
    const uint64_t *pair = (const uint64_t *)current_process->auxiliary.data;
    while (*pair != type && *pair != AT_NULL)
        pair += 2;
    return pair[1];
}

/* The loader has yet to jump to the entry point. A static program is past it, and starts again. */
static void start_with_arguments(void)
{
    if (auxiliary_value(AT_BASE))
        return breakpoint_set(auxiliary_value(AT_ENTRY), on_entry, NULL);
    current->context = (struct context){.rip = auxiliary_value(AT_ENTRY),
                                        .rsp = push_table(current->context.rsp),
                                        .flags = current->context.flags};
    gate_resume();
}

/* The size of a message of the strings if it is changed, with one for a NUL; else 0. */
static size_t read_message(uint32_t index)
{
    const struct message *message = &plan->messages[index];
    message_was_read(index);
    struct bytes bytes = message_bytes(index);
    return bytes.data != message->data || bytes.size != message->size ? bytes.size + 1 : 0;
}

void variables_apply(void)
{
    const struct world *world = kernel.world;
    if (kernel.horizon != world->loaded_at)
        return;
    size_t arguments = world->argument_message ? read_message(world->argument_message) : 0;
    size_t added = arguments;
    for (uint32_t i = 0; i < world->variable_count; i++)
        added += read_message(plan->nodes[world->first_variable_node + i].first_message);
    struct bytes changed = arguments ? message_bytes(world->argument_message) : (struct bytes){0};
    if (added && move_strings(added, arguments ? &changed : NULL) && arguments)
        start_with_arguments();
}
