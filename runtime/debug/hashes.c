/* The quick hash tells most moments apart, so the slow one is seldom needed. */
#include "debug/hashes.h"

#include "base/guest.h"
#include "intercept/thread.h"
#include "load/mappings.h"

#define ARITHMETIC_FLAGS 0xcd5
#define RED_ZONE 128
#define STACK_HASHED 512
#define END_HASHED (1UL << 20)

uint64_t hash_memory(uint64_t hash, uint64_t start, uint64_t size)
{
    uint64_t words[PAGE / 8];
    for (uint64_t at = start, length; at < start + size; at += length) {
        length = MIN(start + size - at, PAGE - at % PAGE);
        words[(length - 1) / 8] = 0;
        if (guest_copy(words, (void *)at, length))
            for (size_t i = 0; i * 8 < length; i++)
                hash = hash_step(hash, words[i]);
    }
    return hash;
}

uint64_t hash_registers(void)
{
    const struct context *context = &current->context;
    uint64_t hash = hash_step(current->id, context->flags & ARITHMETIC_FLAGS);
    for (const uint64_t *each = &context->r8; each < &context->flags; each++)
        hash = hash_step(hash, *each);
    return hash_memory(hash, context->rsp - RED_ZONE, STACK_HASHED);
}

uint64_t hash_writable_memory(void)
{
    uint64_t hash = 0;
    FOR_EACH_MAPPING(piece, 0, RUNTIME_START) {
        uint64_t size = piece.end - piece.start, first = MIN(size, END_HASHED);
        uint64_t last = MIN(size - first, END_HASHED);
        /* Code may hold breakpoints. */
        if (piece.protection == (PROT_READ | PROT_WRITE))
            hash = hash_memory(hash_memory(hash, piece.start, first), piece.end - last, last);
    }
    return hash;
}
