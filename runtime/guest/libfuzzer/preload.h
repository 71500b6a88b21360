/* The parts of the library that `env-fuzz libfuzzer` preloads into a harness. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

typedef size_t custom_mutator(uint8_t *data, size_t size, size_t limit, unsigned seed);
typedef size_t custom_crossover(const uint8_t *first, size_t first_size, const uint8_t *second,
                                size_t second_size, uint8_t *out, size_t limit, unsigned seed);

/* limits.c: -malloc_limit_mb and -rss_limit_mb. An input that passes one aborts. */
void limits_start(void);
void limits_check(void);
EXPORTED void envfuzz_note_allocation(size_t size);

/* mutating.c: the harness's own mutators. */
size_t mutating_mutate(uint8_t *data, size_t size, size_t limit);
_Noreturn void mutating_serve(const char *numbers, custom_mutator *mutator,
                              custom_crossover *crossover);
/* Writes shorter variants of the first file to each of the others. */
_Noreturn void mutating_shorten(char **paths, custom_mutator *mutator);

/* merging.c */
_Noreturn void merging_list_objects(int fd);
_Noreturn void merging_run(const char *numbers, char **paths, int (*test_file)(const char *path));
