/* Maps files, loads and stores through the mappings, and seals memfds. */
#include "interpreter.h"

#include <setjmp.h>

#define SLOTS 4

/* Addresses differ from run to run, so the output names a mapping by its slot. */
static struct mapping {
    volatile char *start;
    int size;
    bool is_shared;
    struct stat file;
} mappings[SLOTS];

static sigjmp_buf after_fault;
static volatile bool expects_fault;

static void on_fault(int number)
{
    if (!expects_fault)
        abort();
    siglongjmp(after_fault, number);
}

void catch_faults(void)
{
    on(SIGBUS, on_fault, SA_NODEFER);
    on(SIGSEGV, on_fault, SA_NODEFER);
}

/* The first slot in that state, from a random start, or -1. */
static int pick_slot(bool is_mapped)
{
    for (int i = 0, first = below(SLOTS); i < SLOTS; i++)
        if (!!mappings[(first + i) % SLOTS].start == is_mapped)
            return (first + i) % SLOTS;
    return -1;
}

static void do_munmap(void)
{
    int slot = pick_slot(true);
    if (slot < 0)
        return;
    CALL(munmap((void *)mappings[slot].start, mappings[slot].size), "munmap(map%d)", slot);
    mappings[slot].start = NULL;
}

static void do_mmap(void)
{
    int slot = pick_slot(false), fd = pick_fd(FILES, FILES | PIPE | PATH_ONLY);
    int size = PICK(int, PAGE, 2 * PAGE, 3 * PAGE), offset = one_in(6) ? PAGE : 0;
    struct named access =
        ONE_OF(NAMED(PROT_READ), NAMED(PROT_READ | PROT_WRITE), NAMED(PROT_READ | PROT_WRITE));
    struct named flags = ONE_OF(NAMED(MAP_SHARED), NAMED(MAP_SHARED), NAMED(MAP_PRIVATE));
    if (slot < 0)
        return do_munmap();
    /* Linux 6.7 began to allow a shared read-only mapping of a memfd that is sealed for writing. */
    if (is(fd, MEMFD) && flags.value == MAP_SHARED && fcntl(fd, F_GET_SEALS) & F_SEAL_WRITE)
        access = (struct named)NAMED(PROT_READ | PROT_WRITE);
    void *start = mmap(NULL, size, access.value, flags.value, fd, offset);
    int error = errno;
    printf("mmap(map%d, %d, %s, %s, %d, %d)", slot, size, access.text, flags.text, fd, offset);
    errno = error;
    if (show_result(start == MAP_FAILED ? -1 : 0))
        return;
    mappings[slot] = (struct mapping){start, size, flags.value == MAP_SHARED, {0}};
    fstat(fd, &mappings[slot].file);
}

/* mmap(2) leaves it unspecified whether a private mapping sees a store through a shared one. */
static bool could_show_in_private(const struct mapping *shared)
{
    for (const struct mapping *other = mappings; other < mappings + SLOTS; other++)
        if (shared->is_shared && other->start && !other->is_shared &&
            other->file.st_ino == shared->file.st_ino && other->file.st_dev == shared->file.st_dev)
            return true;
    return false;
}

/* It stores only over a byte that is not zero. That keeps it from storing past the end of the
 * file, where file systems differ on what is kept. */
static void touch(volatile char *address, char value)
{
    char seen[8];
    int fault = sigsetjmp(after_fault, false);
    expects_fault = !fault;
    if (fault) {
        printf(" = SIG%s", sigabbrev_np(fault));
        return;
    }
    for (size_t i = 0; i < sizeof seen; i++)
        seen[i] = address[i];
    if (value && *seen)
        *address = value;
    expects_fault = false;
    printf(" = %d", value && *seen);
    show_data(seen, sizeof seen);
}

static void load_or_store(char value)
{
    int slot = pick_slot(true), offset = below(16), page = one_in(4) ? below(3) : 0;
    if (slot < 0 || (value && could_show_in_private(&mappings[slot])))
        return;
    offset += page * PAGE % mappings[slot].size;
    if (value)
        printf("store(map%d + %d, '%c')", slot, offset, value);
    else
        printf("load(map%d + %d)", slot, offset);
    touch(mappings[slot].start + offset, value);
}

static void do_load(void)
{
    load_or_store(0);
}

static void do_store(void)
{
    load_or_store('A' + below(26));
}

/* A file on tmpfs has seals and one on a disk has none, so neither is asked. */
static void do_seals(void)
{
    int fd = pick_fd(MEMFD, MEMFD | PIPE);
    struct named seal = ONE_OF(NAMED(F_SEAL_SEAL), NAMED(F_SEAL_SHRINK), NAMED(F_SEAL_GROW),
                               NAMED(F_SEAL_WRITE), NAMED(F_SEAL_FUTURE_WRITE));
    if (one_in(2))
        CALL(fcntl(fd, F_GET_SEALS), "fcntl(%d, F_GET_SEALS)", fd);
    else
        CALL(fcntl(fd, F_ADD_SEALS, seal.value), "fcntl(%d, F_ADD_SEALS, %s)", fd, seal.text);
}

const struct call mapping_calls[] = {ROW(mmap, 8),   ROW(munmap, 1), ROW(load, 12),
                                     ROW(store, 10), ROW(seals, 3),  {0}};
