/* Reading program headers and mapping segments. */
#include "load/elf.h"

#include "base/report.h"
#include "base/sys.h"
#include "load/memory.h"
#include "load/overlay.h"

long elf_read(struct elf *elf, int fd)
{
    const Elf64_Ehdr *header = &elf->header;
    elf->fd = fd;
    if (sys(pread64, fd, header, sizeof *header, 0) != sizeof *header ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_machine != EM_X86_64 || (header->e_type != ET_EXEC && header->e_type != ET_DYN) ||
        header->e_phentsize != sizeof(Elf64_Phdr) || header->e_phnum > SEGMENT_LIMIT)
        return -ENOEXEC;
    long size = header->e_phnum * sizeof(Elf64_Phdr);
    return sys(pread64, fd, elf->segments, size, header->e_phoff) == size ? 0 : -ENOEXEC;
}

static const Elf64_Phdr *find_segment(const struct elf *elf, uint32_t type)
{
    for (size_t i = 0; i < elf->header.e_phnum; i++)
        if (elf->segments[i].p_type == type)
            return &elf->segments[i];
    return NULL;
}

bool elf_loader_path(const struct elf *elf, char path[PATH_LIMIT])
{
    const Elf64_Phdr *segment = find_segment(elf, PT_INTERP);
    if (!segment)
        return false;
    size_t wanted = MIN(segment->p_filesz, PATH_LIMIT - 1);
    long size = sys(pread64, elf->fd, path, wanted, segment->p_offset);
    path[MAX(size, 0)] = 0;
    return true;
}

bool elf_wants_executable_stack(const struct elf *elf)
{
    const Elf64_Phdr *segment = find_segment(elf, PT_GNU_STACK);
    return segment && segment->p_flags & PF_X;
}

/* The value of an entry of the dynamic section, or 0. */
static uint64_t dynamic_value(const struct elf *elf, int64_t tag)
{
    const Elf64_Phdr *segment = find_segment(elf, PT_DYNAMIC);
    Elf64_Dyn entries[32];
    for (size_t at = 0; segment && at < segment->p_filesz; at += sizeof entries) {
        long size = sys(pread64, elf->fd, entries, sizeof entries, segment->p_offset + at);
        for (long i = 0; i < size / (long)sizeof *entries; i++)
            if (entries[i].d_tag == tag || entries[i].d_tag == DT_NULL)
                return entries[i].d_tag ? entries[i].d_un.d_val : 0;
    }
    return 0;
}

static uint64_t file_offset(const struct elf *elf, uint64_t address)
{
    for (const Elf64_Phdr *each = elf->segments; each < elf->segments + elf->header.e_phnum; each++)
        if (each->p_type == PT_LOAD && address - each->p_vaddr < each->p_filesz)
            return each->p_offset + address - each->p_vaddr;
    return 0;
}

bool elf_has_dynamic_name(const struct elf *elf, bool (*is_wanted)(const char *name))
{
    char names[2 * PAGE];
    uint64_t at = file_offset(elf, dynamic_value(elf, DT_STRTAB));
    for (uint64_t end = at + dynamic_value(elf, DT_STRSZ); at < end;) {
        long size = sys(pread64, elf->fd, names, MIN(sizeof names, end - at), at), start = 0;
        if (size <= 0)
            break;
        for (long i = 0; i < size; i++) {
            if (names[i])
                continue;
            if (is_wanted(names + start))
                return true;
            start = i + 1;
        }
        at += start ?: size;
    }
    return false;
}

static void map_segment(const struct elf *elf, const Elf64_Phdr *segment,
                        const struct binary *binary)
{
    uint64_t address = elf->bias + segment->p_vaddr, file_end = address + segment->p_filesz;
    int protection = (segment->p_flags & PF_R ? PROT_READ : 0) |
                     (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                     (segment->p_flags & PF_X ? PROT_EXEC : 0);
    struct mapping mapping =
        mapping_of(ROUND_DOWN(address, PAGE), file_end, protection, MAPPING_ANONYMOUS);
    if (address + segment->p_memsz > address_map.heap)
        fail("the program is linked at 0x%lx, an address that env-fuzz needs", address);
    if (segment->p_filesz) {
        uint64_t offset = ROUND_DOWN(segment->p_offset, PAGE);
        require(overlay_map(binary, mapping, MAP_PRIVATE, elf->fd, offset), "map the program");
        mapping.start = ROUND_UP(file_end, PAGE);
        if (segment->p_memsz > segment->p_filesz && protection & PROT_WRITE)
            memset((void *)file_end, 0, mapping.start - file_end);
    }
    mapping.end = address + segment->p_memsz;
    if (mapping.end > mapping.start)
        require(memory_map(mapping, ANONYMOUS, -1, 0), "map the program");
}

void elf_map(struct elf *elf, const char *path, uint64_t base)
{
    elf->bias = elf->header.e_type == ET_DYN ? base : 0;
    elf->segments_address = 0;
    for (size_t i = 0; i < elf->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &elf->segments[i];
        if (segment->p_type != PT_LOAD)
            continue;
        map_segment(elf, segment, overlay_binary(path));
        uint64_t inside = elf->header.e_phoff - segment->p_offset;
        if (inside < segment->p_filesz)
            elf->segments_address = elf->bias + segment->p_vaddr + inside;
    }
    overlay_settle();
}
