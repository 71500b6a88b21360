/* Goes right up to the edges of its blocks, with the poison's own value in them, and never over. */
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static char input[256];
static size_t size;
static volatile size_t huge = SIZE_MAX / 2;
static uint64_t digest;

static void note(uint64_t value)
{
    digest = digest * 31 + value;
}

static NOINLINE void *exact_copy(size_t count)
{
    return memcpy(malloc(count), input, count);
}

/* Compilers make vector loops of these, with tails of every length. */
#define LOOPS(type)                                                                                \
    static NOINLINE void loop_over_##type(void)                                                    \
    {                                                                                              \
        size_t count = size / sizeof(type);                                                        \
        type *from = exact_copy(count * sizeof(type)), *to = calloc(count, sizeof(type));          \
        uint64_t sum = 0;                                                                          \
        for (size_t i = 0; i < count; i++)                                                         \
            to[i] = from[count - 1 - i] ^ 1;                                                       \
        for (size_t i = 0; i < count; i++)                                                         \
            if (from[i] & 1)                                                                       \
                to[i] += from[i];                                                                  \
        for (size_t i = 0; i < count; i += 2)                                                      \
            sum += to[i];                                                                          \
        note(sum);                                                                                 \
        free(from), free(to);                                                                      \
    }

LOOPS(uint8_t)
LOOPS(uint16_t)
LOOPS(uint32_t)
LOOPS(uint64_t)

struct __attribute__((packed)) odd {
    unsigned a : 3, b : 17, c : 4;
};

struct large {
    char bytes[203];
};

static NOINLINE void structures(void)
{
    struct odd *odd = exact_copy(sizeof *odd);
    struct large *first = exact_copy(sizeof *first), *volatile second = malloc(sizeof *second);
    odd->b += odd->c;
    *second = *first;
    note(odd->a + odd->b + second->bytes[size % sizeof *second]);
    free(odd), free(first), free(second);
}

/* As hand-written string functions do, it reads all of the word that holds the end. */
static NOINLINE void scan_by_words(void)
{
    char *text = strndup(input, size);
    const volatile uint64_t *word = (uint64_t *)text;
    while (!((*word - 0x0101010101010101) & ~*word & 0x8080808080808080))
        word++;
    note((char *)word - text);
    free(text);
}

static NOINLINE void unterminated_text(void)
{
    char *text = exact_copy(size), *shown, *small = malloc(2);
    volatile size_t claimed = size + 100;
    note(strnlen(text, size) + !strncmp(text, input, size) + !memrchr(text, 'e', size));
    text[size - 1] = '!';
    note((char *)memchr(text, '!', claimed) - text);
    note(asprintf(&shown, "%.*s %Lf %.0s%%", (int)size, text, 1.5L, text + size));
    note(snprintf(small, 2, "%2$s%1$d", 7, shown));
    note(fwrite(text + size, 1, 0, stdout));
    memmove(text + size, text, claimed - size - 100);
    free(text), free(shown), free(small);
}

static NOINLINE void allocator(void)
{
    char *block = NULL;
    for (size_t i = 1; i <= 4; i++) {
        block = realloc(block, size * i * i * i + 1);
        memset(block, input[0], malloc_usable_size(block));
    }
    note((block = realloc(block, 1))[0]);
    free(block);
    void *aligned, *volatile refused;
    size_t alignment = 8UL << (size % 10);
    assert(!posix_memalign(&aligned, alignment, size) && (uintptr_t)aligned % alignment == 0);
    free(memset(aligned, 0xf5, size));
    assert(!(refused = calloc(huge, 4)) && errno == ENOMEM);
    char *volatile zeros = calloc(size, 3);
    assert(!zeros[0] && !zeros[size * 3 - 1]);
    free(zeros);
}

static void *replace(void *block)
{
    free(block);
    return exact_copy(size);
}

int main(void)
{
    ssize_t got = read(0, input, sizeof input);
    if (got <= 0)
        return 0;
    size = got;
    loop_over_uint8_t(), loop_over_uint16_t(), loop_over_uint32_t(), loop_over_uint64_t();
    structures(), scan_by_words(), unterminated_text(), allocator();
    pthread_t thread;
    void *block;
    assert(!pthread_create(&thread, NULL, replace, exact_copy(size)));
    assert(!pthread_join(thread, &block));
    free(block);
    printf("%lx\n", digest);
}
