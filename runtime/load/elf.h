/* Loading an ELF program or its loader, as the kernel does in execve. */
#pragma once
#include <elf.h>

#include "include/basics.h"

#define SEGMENT_LIMIT 64

struct elf {
    int fd;
    Elf64_Ehdr header;
    Elf64_Phdr segments[SEGMENT_LIMIT];
    /* Known once it is mapped. */
    uint64_t bias;
    uint64_t segments_address;
};

/* Returns 0, or -ENOEXEC for anything but an x86-64 program. */
long elf_read(struct elf *elf, int fd);
/* False if the program needs no loader. */
bool elf_loader_path(const struct elf *elf, char path[PATH_LIMIT]);
/* Whether any of its dynamic symbols and libraries has a name that is wanted. */
bool elf_has_dynamic_name(const struct elf *elf, bool (*is_wanted)(const char *name));
bool elf_wants_executable_stack(const struct elf *elf);
/* base is used unless the file is linked to a fixed address. */
void elf_map(struct elf *elf, const char *path, uint64_t base);
