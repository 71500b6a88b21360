/* -merge=1 at native speed: running files through instrumented copies, one after another. */
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "preload.h"

#define OBJECT_LIMIT 1024
/* The rewriter's marker, as docs/rewriter.md has it. */
#define MARKER_OWNER "rewriter"
struct marker {
    Elf64_Nhdr head;
    char owner[12];
    uint64_t hook_slot, counters, counter_count;
};

static struct {
    uint8_t *start;
    size_t size;
} areas[OBJECT_LIMIT];
static size_t area_count;

static int list_object(struct dl_phdr_info *object, size_t size, void *fd)
{
    (void)size;
    return dprintf(*(int *)fd, "%s%c", object->dlpi_name, 0) < 0;
}

void merging_list_objects(int fd)
{
    _exit(dl_iterate_phdr(list_object, &fd));
}

static void add_area(uintptr_t start, size_t size)
{
    if (area_count < OBJECT_LIMIT)
        areas[area_count].start = (uint8_t *)start, areas[area_count++].size = size;
}

static int find_counters(struct dl_phdr_info *object, size_t size, void *unused)
{
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        const struct marker *marker = (void *)(object->dlpi_addr + segment->p_vaddr);
        if (segment->p_type == PT_NOTE && segment->p_memsz >= sizeof *marker &&
            !memcmp(marker->owner, MARKER_OWNER, sizeof MARKER_OWNER))
            add_area(object->dlpi_addr + marker->counters, marker->counter_count);
    }
    return (void)size, (void)unused, 0;
}

/* libFuzzer's classes of hit counts. */
static uint8_t bucket(uint8_t count)
{
    return 1 << (count < 4 ? count - 1 : count < 32 ? 32 - __builtin_clz(count) : 6 + count / 128);
}

/* Clears the counters. With `seen`, adds them to that, and says whether any was new. */
static bool collect(uint8_t *seen)
{
    bool is_new = false;
    for (size_t i = 0, first = 0; i < area_count; first += areas[i++].size) {
        uint8_t *counters = areas[i].start;
        for (size_t at = 0; at < areas[i].size; at++) {
            uint64_t word;
            while (at + 8 < areas[i].size && (memcpy(&word, counters + at, 8), !word))
                at += 8;
            if (seen && counters[at] && bucket(counters[at]) & ~seen[first + at])
                seen[first + at] |= bucket(counters[at]), is_new = true;
            counters[at] = 0;
        }
    }
    return is_new;
}

/* The numbers are the pipe for progress; a file for what has been seen, which outlasts a crash; and
 * the address and size of the program's own SanitizerCoverage counters. */
void merging_run(const char *numbers, char **paths, int (*test_file)(const char *path))
{
    int progress, fd;
    size_t own, own_size, total = 1;
    sscanf(numbers, "%d,%d,%zu,%zu", &progress, &fd, &own, &own_size);
    add_area(_r_debug.r_map->l_addr + own, own_size);
    dl_iterate_phdr(find_counters, NULL);
    for (size_t i = 0; i < area_count; i++)
        total += areas[i].size;
    uint8_t *seen = ftruncate(fd, total)
                        ? MAP_FAILED
                        : mmap(0, total, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (seen == MAP_FAILED)
        perror("cannot merge"), _exit(EXIT_FAILURE);
    for (collect(NULL); *paths && write(progress, ".", 1) == 1; paths++)
        if (collect(test_file(*paths) == -1 ? NULL : seen) && write(progress, "+", 1) != 1)
            break;
    fflush(NULL);
    _exit(*paths ? EXIT_FAILURE : 0);
}
