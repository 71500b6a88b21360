/* Numbers as bytes in either order, or as digits. */
#include "base/numbers.h"

size_t number_write(uint8_t out[NUMBER_LIMIT], enum number_format format, unsigned width,
                    uint64_t value)
{
    const char *digits = format == NUMBER_UPPER_HEX ? "0123456789ABCDEF" : "0123456789abcdef";
    unsigned base = format == NUMBER_DECIMAL ? 10 : format == NUMBER_OCTAL ? 8 : 16, size = 1;
    if (number_is_binary(format)) {
        for (unsigned i = 0; i < width; i++, value >>= 8)
            out[format == NUMBER_BIG_ENDIAN ? width - 1 - i : i] = value;
        return width;
    }
    for (uint64_t rest = value / base; rest; rest /= base)
        size++;
    size = MAX(size, MIN(width, NUMBER_LIMIT));
    for (unsigned i = size; i--; value /= base)
        out[i] = digits[value % base];
    return size;
}

uint64_t number_read_binary(const uint8_t *bytes, enum number_format format, unsigned width)
{
    uint64_t value = 0;
    for (unsigned i = 0; i < width; i++)
        value = value << 8 | bytes[format == NUMBER_BIG_ENDIAN ? i : width - 1 - i];
    return value;
}
