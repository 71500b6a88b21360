/* The part of execve that comes after the point of no return. */
#include "load/launch.h"

#include "load/memory.h"
#include "load/overlay.h"

#define SMALLEST_STACK (512 * 1024UL)

static bool has_separate_loader PROGRAM_STATE;
static char **environment_list PROGRAM_STATE;

static char *push(char **top, const void *data, size_t size)
{
    *top -= size;
    return memcpy(*top, data, size);
}

static size_t count_strings(struct bytes strings)
{
    size_t count = 0;
    for (size_t i = 0; i < strings.size; i++)
        count += !strings.data[i];
    return count;
}

static uint64_t *list_strings(uint64_t *out, const char *strings, size_t size)
{
    for (const char *string = strings; string < strings + size; string += strlen(string) + 1)
        *out++ = (uint64_t)string;
    *out++ = 0;
    return out;
}

static uint64_t build_stack(struct launch *launch)
{
    char *top = (char *)address_map.stack_top - sizeof(uint64_t);
    char *name = push(&top, launch->name.data, launch->name.size);
    char *environment = push(&top, launch->environment.data, launch->environment.size);
    char *arguments = push(&top, launch->arguments.data, launch->arguments.size);
    launch->placed_environment = (struct bytes){(uint8_t *)environment, launch->environment.size};
    launch->placed_arguments = (struct bytes){(uint8_t *)arguments, launch->arguments.size};
    char *platform = push(&top, "x86_64", sizeof "x86_64");
    char *random = push(&top, launch->facts.random, sizeof launch->facts.random);
    /* There is no AT_SYSINFO_EHDR: without the vDSO, asking the time is a syscall. */
    const uint64_t ours[][2] = {
        {AT_PHDR, launch->program.segments_address},
        {AT_PHENT, sizeof(Elf64_Phdr)},
        {AT_PHNUM, launch->program.header.e_phnum},
        {AT_BASE, *launch->loader_path ? launch->loader.bias : 0},
        {AT_ENTRY, launch->program.bias + launch->program.header.e_entry},
        {AT_RANDOM, (uint64_t)random},
        {AT_EXECFN, (uint64_t)name},
        {AT_PLATFORM, (uint64_t)platform},
    };
    size_t count = count_strings(launch->arguments);
    size_t words = 3 + count + count_strings(launch->environment);
    size_t size = words * 8 + sizeof ours + sizeof launch->facts.auxiliary;
    uint64_t *stack = (uint64_t *)ROUND_DOWN((uint64_t)top - size, 16), *out = stack;
    *out++ = count;
    out = list_strings(out, arguments, launch->arguments.size);
    environment_list = (char **)out;
    out = list_strings(out, environment, launch->environment.size);
    memcpy(out, ours, sizeof ours);
    memcpy((char *)out + sizeof ours, launch->facts.auxiliary, sizeof launch->facts.auxiliary);
    size_t count_with_end = COUNT(ours) + 1;
    while (out[2 * (count_with_end - 1)] != AT_NULL)
        count_with_end++;
    launch->auxiliary = (struct bytes){(uint8_t *)out, count_with_end * sizeof *ours};
    return (uint64_t)stack;
}

/* musl's loader is also its C library. */
static bool is_glibc_loader(const char *path)
{
    for (; *path; path++)
        if (!strncmp(path, "/ld-linux", 9) || !strncmp(path, "/ld-2.", 6))
            return true;
    return false;
}

static bool is_sanitizers_symbol(const char *name)
{
    return !strcmp(name, "__tsan_init") || !strcmp(name, "__msan_init");
}

/* For a sanitizer that is preloaded, or linked with no dynamic symbols. */
static bool has_sanitizers_options(struct bytes environment)
{
    const char *each = (const char *)environment.data, *end = each + environment.size;
    for (; each < end; each += strlen(each) + 1)
        if (!strncmp(each, "TSAN_OPTIONS=", 13) || !strncmp(each, "MSAN_OPTIONS=", 13))
            return true;
    return false;
}

struct entry_point launch_program(struct launch *launch)
{
    address_map_choose(launch->facts.may_be_narrow &&
                       (has_sanitizers_options(launch->environment) ||
                        elf_has_dynamic_name(&launch->program, is_sanitizers_symbol)));
    uint64_t strings = launch->arguments.size + launch->environment.size;
    memory_set_stack(MAX(launch->facts.stack_size, SMALLEST_STACK + 9 * strings));
    if (elf_wants_executable_stack(&launch->program))
        memory_mprotect(address_map.stack_top - PAGE, PAGE,
                        READ_WRITE | PROT_EXEC | PROT_GROWSDOWN);
    struct elf *first = &launch->program;
    elf_map(first, launch->program_path, address_map_program());
    if (*launch->loader_path) {
        first = &launch->loader;
        elf_map(first, launch->loader_path, address_map_loader());
    }
    has_separate_loader = is_glibc_loader(launch->loader_path);
    return (struct entry_point){first->bias + first->header.e_entry, build_stack(launch)};
}

bool launch_is_loader(uint64_t address)
{
    return has_separate_loader && address / SLOT_SIZE == address_map_loader() / SLOT_SIZE;
}

char **launch_environment(void)
{
    return environment_list;
}
