/* A number is taken for a length if a part of the message ends just where it says. A wrong guess
 * costs little, since half of all mutations go without repair. */
#include "fuzz/mutators/lengths.h"

#include "base/numbers.h"

#define FIELD_LIMIT 64
#define CACHE_SLOTS 16
#define SCANNED_BYTES 2048
/* A binary length lies this near the start, and has at most so many bytes in its record that it
 * does not count, and so many before it. */
#define HEADER_BYTES 48
#define UNCOUNTED_BYTES 16
#define LEADING_BYTES 8

struct field {
    uint32_t at, width, value;
    enum number_format format;
    uint32_t start, end;               /* of what it measures */
    uint32_t record_start, record_end; /* that, with the field and its delimiters; or empty */
    bool is_count;                     /* of the records from start to end */
};

struct fields {
    struct bytes message;
    uint32_t count;
    struct field list[FIELD_LIMIT]; /* from the last to the first */
};

static void add(struct fields *fields, struct field field)
{
    uint32_t i = 0;
    while (i < fields->count && fields->list[i].at >= field.at + field.width)
        i++;
    if (fields->count == FIELD_LIMIT ||
        (i < fields->count && fields->list[i].at + fields->list[i].width > field.at))
        return;
    memmove(&fields->list[i + 1], &fields->list[i], (fields->count++ - i) * sizeof field);
    fields->list[i] = field;
}

static size_t line_end_size(struct bytes text)
{
    return text.size && *text.data == '\n'                                ? 1
           : bytes_start_with(text, (struct bytes){(uint8_t *)"\r\n", 2}) ? 2
                                                                          : 0;
}

/* As the 2 of "*2\r\n", before two records. Those are known already. */
static bool find_count(const struct fields *fields, struct field *field)
{
    uint32_t found = 0;
    field->end = field->start;
    for (uint32_t i = fields->count; i-- && found < field->value;)
        if (fields->list[i].record_start == field->end && fields->list[i].record_end)
            field->end = fields->list[i].record_end, found++;
    return field->is_count = found && found == field->value;
}

/* As in "$3\r\nabc\r\n", "3:abc," and "Content-Length: 3\r\n...\r\n\r\nabc". */
static bool find_measured(struct bytes text, struct field *field, size_t line_end)
{
    uint64_t end = (uint64_t)field->start + field->value;
    size_t after = line_end ? line_end_size(bytes_from(text, end)) : 0;
    if (end <= text.size && (after == line_end || end == text.size)) {
        after += !line_end && end < text.size && text.data[end] == ',';
        field->end = end, field->record_end = end + after;
        return true;
    }
    uint32_t start = text.size - field->value;
    if (!line_end || field->value > text.size || start < field->start + line_end ||
        text.data[start - 1] != '\n' || text.data[start - 1 - line_end] != '\n')
        return false;
    field->start = start, field->end = text.size;
    return true;
}

static void try_number(struct fields *fields, uint32_t at, uint32_t end, enum number_format format)
{
    struct bytes text = fields->message;
    size_t line_end = line_end_size(bytes_from(text, end));
    struct field field = {at, end - at, 0, format, end + MAX(line_end, 1), .record_start = at};
    if (field.width > 7 || (!line_end && text.data[end] != ':'))
        return;
    for (const uint8_t *c = text.data + at; c < text.data + end; c++)
        field.value = field.value * (format == NUMBER_HEX ? 16 : 10) + (*c & 15) + 9 * (*c > '9');
    while (line_end && field.record_start && text.data[field.record_start - 1] != '\n')
        field.record_start--;
    if (field.value && (find_count(fields, &field) || find_measured(text, &field, line_end)))
        add(fields, field);
}

static void find_in_text(struct fields *fields)
{
    const uint8_t *text = fields->message.data;
    for (uint32_t end = MIN(fields->message.size, SCANNED_BYTES); end-- > 1;) {
        if (text[end] != '\r' && text[end] != '\n' && text[end] != ':')
            continue;
        uint32_t digits = end, hex_digits = end;
        while (digits && is_digit(text[digits - 1]))
            digits--;
        while (hex_digits && is_hex_digit(text[hex_digits - 1]))
            hex_digits--;
        if (digits < end && (digits == hex_digits || text[end] == ':'))
            try_number(fields, digits, end, NUMBER_DECIMAL);
        if (hex_digits < end && text[end] == '\r' && (!hex_digits || text[hex_digits - 1] == '\n'))
            try_number(fields, hex_digits, end, NUMBER_HEX);
    }
}

/* Records that follow each other up to the end of the message. */
struct chain {
    uint32_t first, width, uncounted, leading, score;
    enum number_format format;
};

/* Sets its score. With `fields`, it adds them. */
static void follow(struct bytes message, struct chain *chain, struct fields *fields)
{
    uint64_t at = chain->first, steps = 0, filled = 0;
    for (; at + chain->width <= message.size && steps < FIELD_LIMIT; steps++) {
        uint64_t value = number_read_binary(message.data + at, chain->format, chain->width);
        uint64_t next = at + value + chain->uncounted, end = next - chain->leading;
        if (next < at + chain->width)
            break;
        if (fields)
            add(fields, (struct field){at, chain->width, value, chain->format, at + chain->width,
                                       end, at - chain->leading, end, false});
        at = next, filled += value != 0;
    }
    chain->leading = at - message.size;
    bool fits = at - message.size <= MIN(chain->first, LEADING_BYTES) &&
                (!chain->uncounted || chain->leading + chain->width <= chain->uncounted);
    /* Each step is a coincidence the less likely, the wider the field. */
    chain->score = fits && filled ? (filled + steps) * chain->width * 4 - chain->leading : 0;
}

static void find_chain(struct fields *fields)
{
    struct bytes message = fields->message;
    struct chain best = {.score = 15};
    for (uint32_t first = 0; first < HEADER_BYTES; first++) {
        for (uint32_t kind = 0; kind < 5; kind++) {
            struct chain chain = {first, 4 >> kind / 2,
                                  .format = kind % 2 ? NUMBER_LITTLE_ENDIAN : NUMBER_BIG_ENDIAN};
            if (first + chain.width > message.size || (chain.width == 1 && first > LEADING_BYTES))
                continue;
            uint64_t value = number_read_binary(message.data + first, chain.format, chain.width);
            uint32_t start = first + chain.width;
            if (value && (start + value == message.size || (value == message.size && kind < 4)))
                add(fields, (struct field){first, chain.width, value, chain.format, start,
                                           .end = message.size});
            for (; value && value <= message.size && chain.uncounted <= UNCOUNTED_BYTES;
                 chain.uncounted++)
                if (follow(message, &chain, NULL), chain.score > best.score)
                    best = chain;
        }
    }
    if (best.width)
        follow(message, &best, fields);
}

/* As the labels of a name in DNS. */
static void find_strings(struct fields *fields)
{
    struct bytes message = fields->message;
    for (uint32_t at = 0; at < MIN(message.size, SCANNED_BYTES); at++) {
        uint32_t value = message.data[at], end = at + 1 + value;
        if (value >= 3 && value < ' ' &&
            bytes_span(bytes_from(message, at + 1), is_in_text) == value)
            add(fields,
                (struct field){at, 1, value, NUMBER_BIG_ENDIAN, at + 1, end, at, end, false});
    }
}

static const struct fields *fields_of(struct bytes message)
{
    static struct fields cache[CACHE_SLOTS];
    struct fields *fields = &cache[hash_step(0, (uint64_t)message.data) % CACHE_SLOTS];
    if (fields->message.data == message.data && fields->message.size == message.size)
        return fields;
    fields->message = message, fields->count = 0;
    struct bytes header = {message.data, MIN(message.size, HEADER_BYTES)};
    if (bytes_span(header, is_in_text) < header.size)
        find_chain(fields), find_strings(fields);
    find_in_text(fields);
    return fields;
}

/* `records` is how many the edit has added. The later fields come first, since one in text may
 * change its own size. */
static bool repair(struct bytes old, struct mutation *m, uint32_t at, uint32_t old_size,
                   int records)
{
    const struct fields *fields = fields_of(old);
    long added = (long)m->size - old.size;
    bool has_any = false;
    for (const struct field *f = fields->list; f < fields->list + fields->count; f++) {
        uint8_t number[NUMBER_LIMIT];
        if (at < f->start || at + old_size > f->end || (records && at == f->end))
            continue;
        long value = f->value + (f->is_count ? records : added);
        size_t size = number_write(number, f->format, number_is_binary(f->format) ? f->width : 0,
                                   MAX(value, 0));
        if (value != f->value && resize(m, f->at, f->width, size))
            memcpy(m->data + f->at, number, size), added += (long)size - f->width, has_any = true;
    }
    return has_any;
}

bool lengths_repair_edit(struct bytes old, struct mutation *m, uint32_t at, uint32_t old_size)
{
    return m->size != old.size && repair(old, m, at, old_size, 0);
}

bool lengths_repair(struct bytes old, struct mutation *m)
{
    uint32_t shorter = MIN(old.size, m->size), head = 0, tail = 0;
    if (m->size == old.size || !fields_of(old)->count)
        return false;
    while (head < shorter && old.data[head] == m->data[head])
        head++;
    while (head + tail < shorter && old.data[old.size - 1 - tail] == m->data[m->size - 1 - tail])
        tail++;
    return repair(old, m, head, old.size - head - tail, 0);
}

bool lengths_change_record(struct bytes old, struct mutation *m)
{
    const struct fields *fields = fields_of(old);
    const struct field *place = &fields->list[below(m, fields->count)];
    const struct field *other = &fields->list[below(m, fields->count)];
    if (!fields->count || !place->record_end || !other->record_end || m->size != old.size)
        return false;
    uint32_t at = place->record_start, old_size = place->record_end - at;
    uint32_t size = other->record_end - other->record_start, way = below(m, 4);
    /* The other goes before it or takes its place, or it is removed. */
    old_size *= way >= 2, size *= way <= 2;
    if (!resize(m, at, old_size, size))
        return false;
    memcpy(m->data + at, old.data + other->record_start, size);
    if (way != 2)
        repair(old, m, at, old_size, way < 2 ? 1 : -1);
    else
        lengths_repair_edit(old, m, at, old_size);
    return true;
}
