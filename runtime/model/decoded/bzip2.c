/* Blocks are tiny, so that sorting them is quick, and all codes have about the same length. */
#include "model/decoded/bzip2.h"

#define BLOCK_INPUT 200
#define BLOCK_LIMIT (BLOCK_INPUT * 5 / 4)
#define SYMBOLS_PER_SELECTOR 50
#define TABLE_COUNT 2

struct writer {
    uint8_t *out;
    uint64_t bits;
    unsigned count;
};

static void put_bits(struct writer *writer, unsigned count, uint64_t value)
{
    writer->bits = writer->bits << count | value;
    for (writer->count += count; writer->count >= 8; writer->count -= 8)
        *writer->out++ = writer->bits >> (writer->count - 8);
}

static uint32_t block_crc(struct bytes data)
{
    uint32_t crc = ~0U;
    for (size_t i = 0; i < data.size; i++) {
        crc ^= (uint32_t)data.data[i] << 24;
        for (int bit = 0; bit < 8; bit++)
            crc = crc << 1 ^ (crc >> 31 ? 0x04c11db7 : 0);
    }
    return ~crc;
}

/* Four equal bytes are followed by the number of further ones. */
static size_t shorten_runs(uint8_t *out, struct bytes data)
{
    size_t size = 0;
    for (size_t at = 0, run; at < data.size; at += run) {
        for (run = 1; at + run < data.size && data.data[at + run] == data.data[at];)
            run++;
        memset(out + size, data.data[at], MIN(run, 4));
        size += MIN(run, 4);
        if (run >= 4)
            out[size++] = run - 4;
    }
    return size;
}

/* `twice` holds the block twice in a row. Returns the rank of the block itself. */
static size_t sort_rotations(uint8_t *order, const uint8_t *twice, size_t size)
{
    size_t origin = 0;
    for (size_t i = 0; i < size; i++) {
        size_t low = 0;
        for (size_t high = i; low < high;) {
            size_t middle = (low + high) / 2;
            if (memcmp(twice + order[middle], twice + i, size) <= 0)
                low = middle + 1;
            else
                high = middle;
        }
        memmove(order + low + 1, order + low, i - low);
        order[low] = i;
        origin += i && low <= origin;
    }
    return origin;
}

/* Move-to-front, with runs of the front byte counted in the symbols 0 and 1. */
static size_t to_symbols(uint16_t *symbols, const uint8_t *last, size_t size, uint8_t *used)
{
    size_t count = 0, run = 0;
    for (size_t i = 0; i <= size; i++) {
        size_t rank = 0;
        while (i < size && used[rank] != last[i])
            rank++;
        run += i < size && !rank;
        for (; run && (rank || i == size); run = (run - 1) / 2)
            symbols[count++] = (run - 1) % 2;
        if (!rank)
            continue;
        memmove(used + 1, used, rank);
        used[0] = last[i], symbols[count++] = rank + 1;
    }
    return count;
}

/* Returns how many bytes are in use, and lists them. */
static size_t put_used(struct writer *writer, const uint8_t *block, size_t size, uint8_t *used)
{
    uint16_t rows[16] = {0};
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        rows[block[i] / 16] |= 0x8000 >> block[i] % 16;
    for (int row = 0; row < 16; row++)
        put_bits(writer, 1, rows[row] != 0);
    for (int row = 0; row < 16; row++)
        put_bits(writer, rows[row] ? 16 : 0, rows[row]);
    for (int byte = 0; byte < 256; byte++)
        if (rows[byte / 16] & 0x8000 >> byte % 16)
            used[count++] = byte;
    return count;
}

static void put_symbols(struct writer *writer, const uint16_t *symbols, size_t count,
                        size_t alphabet)
{
    /* The first symbols get one bit less, so that no code is left unused. */
    unsigned length = 32 - __builtin_clz(alphabet - 1), shorter = (1 << length) - alphabet;
    size_t selectors = (count + SYMBOLS_PER_SELECTOR - 1) / SYMBOLS_PER_SELECTOR;
    put_bits(writer, 3, TABLE_COUNT), put_bits(writer, 15, selectors),
        put_bits(writer, selectors, 0);
    for (int table = 0; table < TABLE_COUNT; table++) {
        put_bits(writer, 5, length - !!shorter);
        for (size_t symbol = 0; symbol < alphabet; symbol++)
            shorter &&symbol == shorter ? put_bits(writer, 3, 4) : put_bits(writer, 1, 0);
    }
    for (size_t i = 0; i < count; i++)
        symbols[i] < shorter ? put_bits(writer, length - 1, symbols[i])
                             : put_bits(writer, length, symbols[i] + shorter);
}

static void put_block(struct writer *writer, struct bytes data, uint32_t crc)
{
    uint8_t twice[2 * BLOCK_LIMIT], order[BLOCK_LIMIT], last[BLOCK_LIMIT], used[256];
    uint16_t symbols[BLOCK_LIMIT + 1];
    size_t size = shorten_runs(twice, data);
    memcpy(twice + size, twice, size);
    put_bits(writer, 48, 0x314159265359), put_bits(writer, 32, crc);
    put_bits(writer, 25, sort_rotations(order, twice, size));
    for (size_t i = 0; i < size; i++)
        last[i] = twice[order[i] + size - 1];
    size_t alphabet = put_used(writer, last, size, used) + 2;
    size_t count = to_symbols(symbols, last, size, used);
    symbols[count++] = alphabet - 1;
    put_symbols(writer, symbols, count, alphabet);
}

uint8_t *bzip2_encode(uint8_t *out, struct bytes data)
{
    struct writer writer = {(uint8_t *)memcpy(out, "BZh1", 4) + 4, 0, 0};
    uint32_t combined = 0;
    for (size_t at = 0; at < data.size; at += BLOCK_INPUT) {
        struct bytes block = {data.data + at, MIN(data.size - at, BLOCK_INPUT)};
        uint32_t crc = block_crc(block);
        combined = (combined << 1 | combined >> 31) ^ crc;
        put_block(&writer, block, crc);
    }
    put_bits(&writer, 48, 0x177245385090), put_bits(&writer, 32, combined);
    put_bits(&writer, -writer.count & 7, 0);
    return writer.out;
}
