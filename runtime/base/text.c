/* Formatting without the C library. */
#include "base/text.h"

static void add_char(struct text *text, char c)
{
    if (text->size < sizeof text->data - 1)
        text->data[text->size++] = c;
    text->data[text->size] = 0;
}

static void add_number(struct text *text, uint64_t value, unsigned base, int width, char padding)
{
    if (value >= base)
        add_number(text, value / base, base, width - 1, padding);
    while (value < base && --width > 0)
        add_char(text, padding);
    add_char(text, "0123456789abcdef"[value % base]);
}

void text_add_list(struct text *text, const char *format, va_list values)
{
    for (; *format; format++) {
        if (*format != '%') {
            add_char(text, *format);
            continue;
        }
        char padding = *++format == '0' ? '0' : ' ';
        int width = 0;
        for (; *format >= '0' && *format <= '9'; format++)
            width = width * 10 + *format - '0';
        bool wide = *format == 'l';
        format += wide;
        if (*format == 's') {
            for (const char *string = va_arg(values, const char *); *string; string++)
                add_char(text, *string);
        } else if (*format == 'd') {
            long value = wide ? va_arg(values, long) : va_arg(values, int);
            if (value < 0)
                add_char(text, '-');
            add_number(text, value < 0 ? -(uint64_t)value : (uint64_t)value, 10, width, padding);
        } else {
            uint64_t value = wide ? va_arg(values, uint64_t) : va_arg(values, unsigned);
            add_number(text, value, *format == 'x' ? 16 : *format == 'o' ? 8 : 10, width, padding);
        }
    }
}

void text_add(struct text *text, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    text_add_list(text, format, values);
    va_end(values);
}

void text_add_quoted(struct text *text, struct bytes bytes, bool hex)
{
    add_char(text, '"');
    for (size_t i = 0; i < bytes.size; i++) {
        uint8_t c = bytes.data[i];
        if (!hex && (c == '"' || c == '\\')) {
            add_char(text, '\\');
            add_char(text, c);
        } else if (!hex && c >= '\t' && c <= '\r') {
            add_char(text, '\\');
            add_char(text, "tnvfr"[c - '\t']);
        } else if (!hex && c >= ' ' && c <= '~') {
            add_char(text, c);
        } else {
            text_add(text, "\\x%x%x", c >> 4, c & 15);
        }
    }
    add_char(text, '"');
}
