/* Pointing the program's argv and envp at changed strings. */
#include "model/proc/variables.h"

#include "load/launch.h"
#include "load/memory.h"
#include "model/kernel.h"

/* The index of the message of a variable, or -1. */
static long message_of(uint32_t position)
{
    const struct world *world = kernel.world;
    for (uint32_t i = 0; i < world->variable_count; i++) {
        uint32_t index = world->nodes[world->first_variable_node + i].first_message;
        if (world->messages[index].value == position)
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
static void move_strings(size_t added)
{
    struct process *process = current_process;
    size_t size = process->arguments.size + process->environment.size + added;
    long start = memory_place(0, size, 0, false);
    if (is_error(start) ||
        is_error(memory_map(mapping_of(start, start + size, READ_WRITE, 0), ANONYMOUS, -1, 0)))
        return;
    char **variables = launch_environment(), **argument = variables - 1, *end = (char *)start;
    for (size_t i = 0; i < process->arguments.size; i++)
        argument -= !process->arguments.data[i];
    for (; *argument; argument++)
        end = move_string(argument, end, -1);
    process->arguments.data = (uint8_t *)start;
    process->environment.data = (uint8_t *)end;
    for (uint32_t position = 0; variables[position]; position++)
        end = move_string(&variables[position], end, message_of(position));
    process->environment.size = (uint8_t *)end - process->environment.data;
}

void variables_apply(void)
{
    const struct world *world = kernel.world;
    size_t added = 0;
    for (uint32_t i = 0; i < world->variable_count; i++) {
        uint32_t index = world->nodes[world->first_variable_node + i].first_message;
        const struct message *message = &world->messages[index];
        if (message->snapshot_point != kernel.horizon)
            return;
        message_was_read(index);
        if (message_bytes(index).data != message->data)
            added += message_bytes(index).size + 1;
    }
    if (added)
        move_strings(added);
}
