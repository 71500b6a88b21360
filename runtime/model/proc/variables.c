/* Pointing the program's envp at changed strings. */
#include "model/proc/variables.h"

#include "load/launch.h"
#include "load/memory.h"
#include "model/objects.h"

static void change(uint32_t position, struct bytes value)
{
    char **entry = launch_environment() + position;
    size_t name_size = 1;
    while ((*entry)[name_size - 1] != '=')
        name_size++;
    size_t size = name_size + value.size + 1;
    long start = memory_place(0, size, 0, false);
    if (is_error(start) || is_error(memory_map((struct mapping){start, start + size, READ_WRITE, 0},
                                               ANONYMOUS, -1, 0)))
        return;
    memcpy(memcpy((char *)start, *entry, name_size) + name_size, value.data, value.size);
    *entry = (char *)start;
}

void variables_apply(void)
{
    const struct world *world = model.world;
    for (uint32_t i = 0; i < world->variable_count; i++) {
        uint32_t index = world->nodes[world->first_variable_node + i].first_message;
        const struct message *message = &world->messages[index];
        if (message->snapshot_point != model.horizon)
            return;
        message_was_read(index);
        if (message_bytes(index).data != message->data)
            change(message->value, message_bytes(index));
    }
}
