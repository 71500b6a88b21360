/* Searching the sorted answers. */
#include "model/answers.h"

const struct answer *answers_from(long number)
{
    size_t low = 0, high = kernel.world->answer_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (kernel.world->answers[middle].number < number)
            low = middle + 1;
        else
            high = middle;
    }
    return &kernel.world->answers[low];
}

const struct event *answers_first(long number, long first_argument)
{
    FOR_EACH_ANSWER(answer, number)
        if (!is_error(answer->event->result) &&
            (first_argument == -1 || (int)answer->event->args[0] == first_argument))
            return answer->event;
    return NULL;
}

long answers_first_result(long number, long first_argument, long otherwise)
{
    const struct event *event = answers_first(number, first_argument);
    return event ? event->result : otherwise;
}

size_t answers_first_buffer(long number, long first_argument, unsigned index, void *to, size_t room)
{
    const struct event *event = answers_first(number, first_argument);
    struct bytes buffer = event ? event_part(event, index) : (struct bytes){0};
    memcpy(to, buffer.data, MIN(buffer.size, room));
    return MIN(buffer.size, room);
}
