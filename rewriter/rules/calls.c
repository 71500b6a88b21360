/* Embedded beside the user's code. It links that code as the program starts, and works out the
 * arguments of each call. calls.py writes the tables, whose addresses are link-time ones. */
#include <elf.h>
#include <link.h>
#include <stddef.h>

#include "rewriter.h"

#define HIDDEN __attribute__((visibility("hidden")))

enum {
    CONSTANT,
    ADDRESS,
    REGISTER,
    MEMORY,
    FLAGS,
    STATE,
    BRANCH
};
enum {
    BY_POINTER = 1,
    STATIC = 2,
    FS = 4,
    RELATIVE = 8,
    NARROW = 16
};
enum {
    GO_ON,
    BREAK,
    GOTO
};
enum step {
    END,
    RELOCATE,
    IMPORT,
    IMPORT_WEAK,
    INITIALISE,
    FINALISE
};

struct argument {
    uint64_t value;
    uint8_t kind, flags, size;
    int8_t base, index, scale; /* registers are words of struct rewriter_registers, or -1 */
};

struct site {
    uint64_t address; /* of this */
    uint64_t function, following;
    uint8_t count, outcome;
    struct argument arguments[];
};

struct steps {
    uint64_t address; /* of this */
    uint64_t has_glibc;
    struct {
        uint64_t step, at, value, name;
    } rows[];
};

static int is_ready;
static int *(*errno_location)(void);

/* Words of the saved registers. rsp is not among them, so its place stands for it. */
#define RSP (offsetof(struct rewriter_registers, reserved) / 8)
#define CARRY 0x1
#define PARITY 0x4
#define ZERO 0x40
#define SIGN 0x80
#define OVERFLOW 0x800
#define STATUS_FLAGS 0xd5

static int is_taken(const struct rewriter_registers *registers, int condition)
{
    uint64_t flags = registers->rflags;
    int is_less = !(flags & SIGN) != !(flags & OVERFLOW), goes_on = registers->rcx != 1;
    uint64_t tests[] = {flags & OVERFLOW, flags & CARRY,  flags & ZERO, flags & (CARRY | ZERO),
                        flags & SIGN,     flags & PARITY, is_less,      is_less || flags & ZERO};
    int loops[] = {goes_on && !(flags & ZERO), goes_on && flags & ZERO, goes_on, !registers->rcx};
    return condition < 16 ? !tests[condition / 2] == condition % 2 : loops[condition - 16];
}

static int64_t load(const void *at, int size)
{
    return size == 1   ? *(const int8_t *)at
           : size == 2 ? *(const int16_t *)at
           : size == 4 ? *(const int32_t *)at
                       : *(const int64_t *)at;
}

/* What an argument may point to, besides the saved registers. */
struct copies {
    uint64_t rsp;
    uint16_t flags; /* as lahf and seto give them */
};

static uint64_t *register_at(struct rewriter_registers *registers, struct copies *copies, int word)
{
    return word == RSP ? &copies->rsp : (uint64_t *)registers + word;
}

static uint64_t memory_address(const struct argument *argument,
                               struct rewriter_registers *registers, struct copies *copies)
{
    uint64_t address = argument->value, base = 0;
    if (argument->base >= 0)
        address += *register_at(registers, copies, argument->base);
    if (argument->index >= 0)
        address += *register_at(registers, copies, argument->index) * argument->scale;
    if (argument->flags & FS)
        __asm__("mov %%fs:0, %0" : "=r"(base));
    return base + (argument->flags & NARROW ? (uint32_t)address : address);
}

static uint64_t evaluate(const struct site *site, const struct argument *argument,
                         struct rewriter_registers *registers, struct copies *copies)
{
    uint64_t bias = (uint64_t)site - site->address;
    const char *at = (const char *)&copies->flags;
    switch (argument->kind) {
    case CONSTANT:
        return argument->value;
    case ADDRESS:
        return bias + argument->value;
    case BRANCH:
        return bias + (is_taken(registers, argument->base) ? argument->value : site->following);
    case STATE:
        return (uint64_t)registers;
    case REGISTER:
        at = (const char *)register_at(registers, copies, argument->base) + argument->value;
        break;
    case MEMORY:
        at = (const char *)memory_address(argument, registers, copies);
        at += argument->flags & RELATIVE ? bias : 0;
    }
    return argument->flags & BY_POINTER ? (uint64_t)at : (uint64_t)load(at, argument->size);
}

/* Returns where the program is to go on, or 0. */
HIDDEN uint64_t call_site(struct rewriter_registers *registers, const struct site *site)
{
    if (!is_ready)
        return 0;
    uint64_t bias = (uint64_t)site - site->address, a[8];
    uint16_t flags = (registers->rflags & 0xff) << 8 | !!(registers->rflags & OVERFLOW);
    struct copies copies = {(uint64_t)rewriter_stack(registers), flags};
    for (int i = 0; i < 8; i++) {
        const struct argument *argument = &site->arguments[i];
        a[i] = i < site->count ? evaluate(site, argument, registers, &copies) -
                                     (argument->flags & STATIC ? bias : 0)
                               : 0;
    }
    int *error = errno_location ? errno_location() : NULL, kept = error ? *error : 0;
    uint64_t result = ((uint64_t (*)(uint64_t, ...))(bias + site->function))(
        a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7]);
    if (error)
        *error = kept;
    if (copies.flags != flags)
        registers->rflags = (registers->rflags & ~(STATUS_FLAGS | OVERFLOW)) |
                            (copies.flags >> 8 & STATUS_FLAGS) | (copies.flags & 1 ? OVERFLOW : 0);
    /* The upper half of an int's register is undefined. */
    return site->outcome == GOTO                   ? result
           : site->outcome == BREAK && (int)result ? bias + site->following
                                                   : 0;
}

/* Of all registers, only rsi comes back to the trampoline as this leaves it. */
__asm__(".text\n"
        ".globl dispatch\n"
        ".type dispatch, @function\n"
        "dispatch: .cfi_startproc\n"
        "    push %rax\n"
        "    .cfi_adjust_cfa_offset 8\n"
        "    call call_site\n"
        "    mov %rax, %rsi\n"
        "    pop %rax\n"
        "    .cfi_adjust_cfa_offset -8\n"
        "    ret\n"
        "    .cfi_endproc\n");

static size_t common_length(const char *a, const char *b)
{
    size_t size = 0;
    while (a[size] && a[size] == b[size])
        size++;
    return size;
}

static const void *dynamic_entry(const Elf64_Dyn *entries, int64_t tag)
{
    while (entries->d_tag && entries->d_tag != tag)
        entries++;
    return entries->d_tag ? (const void *)entries->d_un.d_ptr : NULL;
}

/* Its default version, by the GNU hash table. */
static uint64_t find_in(const struct link_map *object, const char *name)
{
    const uint32_t *table = dynamic_entry(object->l_ld, DT_GNU_HASH);
    const Elf64_Sym *symbols = dynamic_entry(object->l_ld, DT_SYMTAB);
    const char *names = dynamic_entry(object->l_ld, DT_STRTAB);
    const uint16_t *versions = dynamic_entry(object->l_ld, DT_VERSYM);
    /* The loader has not relocated these in the vDSO, whose functions are not libc's anyway. */
    if ((uint64_t)table < object->l_addr || !table || !table[0])
        return 0;
    uint32_t hash = 5381;
    for (const char *each = name; *each; each++)
        hash = hash * 33 + (uint8_t)*each;
    const uint32_t *buckets = table + 4 + 2 * table[2], *chain = buckets + table[0] - table[1];
    for (uint32_t i = buckets[hash % table[0]]; i; i = chain[i] & 1 ? 0 : i + 1) {
        const char *own = names + symbols[i].st_name;
        size_t size = common_length(own, name);
        if (own[size] || name[size] || !symbols[i].st_shndx || (versions && versions[i] & 0x8000))
            continue;
        uint64_t address = object->l_addr + symbols[i].st_value;
        return ELF64_ST_TYPE(symbols[i].st_info) == STT_GNU_IFUNC ? ((uint64_t (*)(void))address)()
                                                                  : address;
    }
    return 0;
}

static uint64_t find(const struct link_map *object, const char *name)
{
    uint64_t address = 0;
    for (; object && !address; object = object->l_next)
        address = find_in(object, name);
    return address;
}

/* By way of the auxiliary vector. unsetenv may have left several null pointers before that. */
static const struct link_map *loaded_objects(int count, char **arguments)
{
    const uint64_t *word = (const uint64_t *)arguments + count + 1;
    while (*word)
        word++;
    while (!*word)
        word++;
    while (*word != AT_PHDR)
        word += 2;
    const Elf64_Phdr *first = (const Elf64_Phdr *)word[1], *own = first, *dynamic = first;
    while (own->p_type != PT_PHDR)
        own++;
    while (dynamic->p_type != PT_DYNAMIC)
        dynamic++;
    const struct r_debug *debug =
        dynamic_entry((const void *)first - own->p_vaddr + dynamic->p_vaddr, DT_DEBUG);
    return debug ? debug->r_map : NULL;
}

static long call_kernel(long number, long first, const void *second, size_t third)
{
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third)
                     : "rcx", "r11", "memory");
    return number;
}

static void give_up(const char *name)
{
    const char *parts[3];
    parts[0] = "envfuzz-rewrite: the embedded code needs an undefined symbol: ";
    parts[1] = name, parts[2] = "\n";
    for (int i = 0; i < 3; i++)
        call_kernel(1, 2, parts[i], common_length(parts[i], parts[i]));
    call_kernel(231, 127, NULL, 0);
}

void start(int count, char **arguments, char **variables, const struct steps *steps)
{
    uint64_t bias = (uint64_t)steps - steps->address;
    const struct link_map *objects = steps->has_glibc ? loaded_objects(count, arguments) : NULL;
    int (*at_exit)(uint64_t, void *, void *) = (void *)find(objects, "__cxa_atexit");
    for (__auto_type row = steps->rows; row->step != END; row++) {
        uint64_t *at = (uint64_t *)(bias + row->at), address;
        switch (row->step) {
        case RELOCATE:
            *at = bias + row->value;
            break;
        case IMPORT:
        case IMPORT_WEAK:
            address = find(objects, (const char *)(bias + row->name));
            if (!address && row->step == IMPORT)
                give_up((const char *)(bias + row->name));
            *at = address + row->value;
            /* Code that imports nothing may run where no thread-local storage is set up. */
            if (row->step == IMPORT && !errno_location)
                errno_location = (void *)find(objects, "__errno_location");
            break;
        case INITIALISE:
            address = row->at ? *at : bias + row->value;
            ((void (*)(int, char **, char **))address)(count, arguments, variables);
            break;
        case FINALISE:
            at_exit(row->at ? *at : bias + row->value, NULL, NULL);
        }
    }
    is_ready = 1;
}
