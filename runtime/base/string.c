/* The parts of <string.h> that the runtime and the compiler need. They leave the vector
 * registers alone, because those still hold the program's values. */
#include "include/basics.h"

/* Below this a loop beats the start-up cost of a string instruction. */
#define SHORT_COPY 64

typedef uint64_t __attribute__((may_alias, aligned(1))) word;

void *memmove(void *to, const void *from, size_t size)
{
    uint8_t *target = to;
    const uint8_t *source = from;
    if ((size_t)(target - source) < size) {
        for (; size >= 8; size -= 8)
            *(word *)(target + size - 8) = *(const word *)(source + size - 8);
        while (size--)
            target[size] = source[size];
    } else if (size < SHORT_COPY || (size_t)(source - target) < SHORT_COPY) {
        for (; size >= 8; size -= 8, target += 8, source += 8)
            *(word *)target = *(const word *)source;
        while (size--)
            *target++ = *source++;
    } else {
        __asm__ volatile("rep movsb" : "+D"(target), "+S"(source), "+c"(size) : : "memory");
    }
    return to;
}

void *memcpy(void *to, const void *from, size_t size) __attribute__((alias("memmove")));

void *memset(void *to, int value, size_t size)
{
    void *target = to;
    __asm__ volatile("rep stosb" : "+D"(target), "+c"(size) : "a"(value) : "memory");
    return to;
}

int memcmp(const void *left, const void *right, size_t size)
{
    const uint8_t *a = left, *b = right;
    for (; size >= 8 && *(const word *)a == *(const word *)b; size -= 8)
        a += 8, b += 8;
    for (; size; size--, a++, b++)
        if (*a != *b)
            return *a - *b;
    return 0;
}

size_t strlen(const char *text)
{
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}

int strncmp(const char *a, const char *b, size_t limit)
{
    for (; limit; limit--, a++, b++)
        if (*a != *b || !*a)
            return (uint8_t)*a - (uint8_t)*b;
    return 0;
}

int strcmp(const char *a, const char *b)
{
    return strncmp(a, b, SIZE_MAX);
}
