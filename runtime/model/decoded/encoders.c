/* Stored blocks, as RFC 1950 to 1952, RFC 8878 and the .xz file format define them. */
#include "model/decoded/encoders.h"

#include "base/numbers.h"
#include "model/decoded/bzip2.h"

#define ADLER_BASE 65521
#define ADLER_RUN 5552 /* the most bytes that cannot make its sums overflow */
#define ZSTD_BLOCK (128 * 1024UL)
#define XZ_CHUNK (64 * 1024UL)

#define PUT_TEXT(out, text) put(out, text, sizeof text - 1)

static uint8_t *put(uint8_t *out, const void *data, size_t size)
{
    return (uint8_t *)memcpy(out, data, size) + size;
}

static uint8_t *put_little(uint8_t *out, unsigned width, uint64_t value)
{
    return put(out, &value, width);
}

static uint32_t crc32(const uint8_t *data, const uint8_t *end)
{
    static uint32_t table[256];
    for (uint32_t byte = table[255] ? 256 : 0; byte < 256; byte++) {
        uint32_t value = byte;
        for (int bit = 0; bit < 8; bit++)
            value = value >> 1 ^ (value & 1 ? 0xedb88320 : 0);
        table[byte] = value;
    }
    uint32_t crc = ~0U;
    while (data < end)
        crc = table[(uint8_t)crc ^ *data++] ^ crc >> 8;
    return ~crc;
}

static uint32_t adler32(struct bytes data)
{
    uint32_t low = 1, high = 0;
    for (size_t at = 0; at < data.size; low %= ADLER_BASE, high %= ADLER_BASE)
        for (size_t end = MIN(at + ADLER_RUN, data.size); at < end; at++)
            high += low += data.data[at];
    return high << 16 | low;
}

static uint8_t *put_deflate(uint8_t *out, struct bytes data)
{
    size_t at = 0;
    do {
        uint16_t size = MIN(data.size - at, UINT16_MAX);
        *out++ = at + size == data.size;
        out = put(put_little(put_little(out, 2, size), 2, ~size), data.data + at, size);
        at += size;
    } while (at < data.size);
    return out;
}

static uint8_t *put_zstd(uint8_t *out, struct bytes data)
{
    size_t at = 0;
    out = put_little(PUT_TEXT(out, "\x28\xb5\x2f\xfd\xa0"), 4, data.size);
    do {
        size_t size = MIN(data.size - at, ZSTD_BLOCK);
        out = put(put_little(out, 3, size << 3 | (at + size == data.size)), data.data + at, size);
        at += size;
    } while (at < data.size);
    return out;
}

static uint8_t *put_varint(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = value | 0x80;
    return *out = value, out + 1;
}

static uint8_t *pad(uint8_t *out, const uint8_t *start)
{
    return put_little(out, (start - out) & 3, 0);
}

static uint8_t *put_crc(uint8_t *out, const uint8_t *start)
{
    return put_little(out, 4, crc32(start, out));
}

/* One block of LZMA2 chunks with a CRC-32, then the index and the footer. */
static uint8_t *put_xz(uint8_t *out, struct bytes data)
{
    uint8_t *flags = PUT_TEXT(out, "\xfd"
                                   "7zXZ\0"),
            *block = put_crc(PUT_TEXT(flags, "\0\1"), flags);
    out = put_crc(PUT_TEXT(block, "\2\0\x21\1\x08\0\0\0"), block);
    for (size_t at = 0, size; (size = MIN(data.size - at, XZ_CHUNK)); at += size) {
        *out++ = at ? 2 : 1;
        out = put(out + number_write(out, NUMBER_BIG_ENDIAN, 2, size - 1), data.data + at, size);
    }
    *out++ = 0;
    size_t unpadded = out - block + 4;
    uint8_t *index = put_little(pad(out, block), 4, crc32(data.data, data.data + data.size));
    out = put_varint(put_varint(PUT_TEXT(index, "\0\1"), unpadded), data.size);
    uint8_t *footer = put_crc(pad(out, index), index);
    out = PUT_TEXT(put_little(footer + 4, 4, (footer - index) / 4 - 1), "\0\1");
    put_little(footer, 4, crc32(footer + 4, out));
    return PUT_TEXT(out, "YZ");
}

uint8_t *encode(enum compression format, uint8_t *out, struct bytes data)
{
    switch (format) {
    case COMPRESSION_DEFLATE:
        return put_deflate(out, data);
    case COMPRESSION_ZLIB:
        out = put_deflate(PUT_TEXT(out, "\x78\1"), data);
        return out + number_write(out, NUMBER_BIG_ENDIAN, 4, adler32(data));
    case COMPRESSION_GZIP:
        out = put_deflate(PUT_TEXT(out, "\x1f\x8b\x08\0\0\0\0\0\0\3"), data);
        return put_little(put_little(out, 4, crc32(data.data, data.data + data.size)), 4,
                          data.size);
    case COMPRESSION_ZSTD:
        return put_zstd(out, data);
    case COMPRESSION_XZ:
        return put_xz(out, data);
    default:
        return bzip2_encode(out, data);
    }
}
