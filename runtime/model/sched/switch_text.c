/* Reading and writing those lines. Python has checked any that the fuzzer did not write. */
#include "model/sched/switch_text.h"

#include "base/bytes.h"
#include "base/call.h"
#include "base/plan.h"

/* Takes what comes before the separator off the text, and the separator too. */
static struct bytes take_until(struct bytes *text, uint8_t separator)
{
    struct bytes first = {text->data, 0};
    while (first.size < text->size && first.data[first.size] != separator)
        first.size++;
    *text = bytes_from(*text, first.size + 1);
    return first;
}

static bool is(struct bytes word, const char *name)
{
    return name && !strncmp(name, (const char *)word.data, word.size) && strlen(name) == word.size;
}

static uint32_t number_of(struct bytes digits, unsigned base)
{
    uint32_t value = 0;
    for (size_t i = 0, count = bytes_span(digits, is_hex_digit); i < count; i++)
        value = value * base + (digits.data[i] & 15) + (is_digit(digits.data[i]) ? 0 : 9);
    return value;
}

static bool read_place(struct thread_switch *each, struct bytes place)
{
    struct bytes label = take_until(&place, '+');
    each->address = number_of(bytes_from(place, strlen("0x")), 16);
    for (uint32_t i = 0; i < plan->binary_count && !each->binary; i++)
        if (is(label, plan->binaries[i].label))
            each->binary = &plan->binaries[i];
    return each->binary;
}

static bool read_call(struct thread_switch *each, struct bytes name)
{
    while (each->address < CALL_LIMIT && !is(name, call_row(each->address)->name))
        each->address++;
    return each->address < CALL_LIMIT;
}

static bool read_line(struct thread_switch *each, struct bytes line)
{
    bool has_place = false;
    *each = (struct thread_switch){0};
    while (line.size) {
        struct bytes value = take_until(&line, ' '), key = take_until(&value, '=');
        uint32_t *field = is(key, "thread")   ? &each->thread
                          : is(key, "hit")    ? &each->hit
                          : is(key, "to")     ? &each->to
                          : is(key, "delay")  ? &each->delay
                          : is(key, "signal") ? &each->signal
                          : is(key, "split")  ? &each->split
                                              : NULL;
        if (field)
            *field = number_of(value, 10);
        else if (is(key, "at") || is(key, "call"))
            has_place = (is(key, "at") ? read_place : read_call)(each, value);
    }
    return has_place;
}

uint32_t switch_text_read(struct bytes text, struct thread_switch switches[SWITCH_LIMIT])
{
    uint32_t count = 0;
    while (text.size && count < SWITCH_LIMIT) {
        struct bytes line = take_until(&text, '\n');
        count += read_line(&switches[count], take_until(&line, '#'));
    }
    return count;
}

void switch_text_add(struct text *text, const struct thread_switch *each)
{
    text_add(text, "thread=%u ", each->thread);
    if (each->binary)
        text_add(text, "at=%s+0x%x", each->binary->label, each->address);
    else
        text_add(text, "call=%s", call_row(each->address)->name);
    text_add(text, " hit=%u", each->hit);
    if (each->signal)
        text_add(text, " signal=%u", each->signal);
    if (each->split)
        text_add(text, " split=1");
    if (each->to)
        text_add(text, " to=%u", each->to);
    if (each->delay)
        text_add(text, " delay=%u", each->delay);
    text_add(text, "\n");
}
