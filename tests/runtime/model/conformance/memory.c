/* Mappings: what they show, what they share and when they fault. */
#include "runtime/model/conformance/harness.h"

enum {
    READ_WRITE = PROT_READ | PROT_WRITE,
    ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS
};

static sigjmp_buf after_fault;

static void leave_fault(int number, siginfo_t *info, void *context)
{
    (void)context;
    harness.last_signal = *info;
    siglongjmp(after_fault, number);
}

/* The signal that the access raises, or 0. */
static int fault_of(volatile char *address, bool store)
{
    struct sigaction action = {.sa_sigaction = leave_fault, .sa_flags = SA_SIGINFO};
    CHECK(sigaction(SIGSEGV, &action, NULL) == 0 && sigaction(SIGBUS, &action, NULL) == 0);
    bool faulted = sigsetjmp(after_fault, 1);
    if (!faulted && store)
        *address = 1;
    else if (!faulted)
        (void)*address;
    signal(SIGSEGV, SIG_DFL);
    signal(SIGBUS, SIG_DFL);
    return faulted ? harness.last_signal.si_signo : 0;
}

static int load_fault(char *address)
{
    return fault_of(address, false);
}

static int store_fault(char *address)
{
    return fault_of(address, true);
}

/* Reads memory that may have changed through another address. */
static char load(volatile char *address)
{
    return *address;
}

static char *map(int pages, int protection, int flags, int fd)
{
    char *memory = mmap(NULL, (size_t)pages * PAGE, protection, flags, fd, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

static char *new_pages(int count)
{
    return map(count, READ_WRITE, ANONYMOUS, -1);
}

/* The file "f", whose pages start with 'a', 'b' and so on. */
static int new_paged_file(int pages)
{
    int fd = new_file("f", "");
    CHECK(ftruncate(fd, pages * PAGE) == 0);
    for (int i = 0; i < pages; i++)
        CHECK(pwrite(fd, &(char){'a' + i}, 1, i * PAGE) == 1);
    return fd;
}

TEST(a_fixed_mapping_replaces_just_its_range)
{
    char *memory = memset(new_pages(3), 'x', 3 * PAGE);
    CHECK_FAILS(mmap(memory, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0), EEXIST);
    CHECK(mmap(memory + PAGE, 1, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0) == memory + PAGE);
    CHECK(memory[PAGE - 1] == 'x' && memory[2 * PAGE - 1] == 0 && memory[2 * PAGE] == 'x');
}

TEST(mmap_checks_its_arguments)
{
    int fd = new_paged_file(1);
    CHECK_FAILS(mmap(NULL, 0, PROT_READ, ANONYMOUS, -1, 0), EINVAL);
    CHECK_FAILS(mmap(NULL, PAGE, PROT_READ, 0, fd, 0), EINVAL);
    CHECK_FAILS(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 1), EINVAL);
    CHECK_FAILS(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, CLOSED_FD, 0), EBADF);
    CHECK_FAILS(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, new_pipe(0).reader, 0), ENODEV);
    CHECK_FAILS(mmap(NULL, 1UL << 62, PROT_READ, ANONYMOUS, -1, 0), ENOMEM);
}

TEST(unmapped_memory_faults)
{
    char *memory = new_pages(3);
    CHECK_FAILS(munmap(memory + 1, PAGE), EINVAL);
    CHECK(munmap(memory + PAGE, PAGE) == 0 && munmap(memory + PAGE, PAGE) == 0);
    CHECK(load_fault(memory + PAGE + 5) == SIGSEGV && harness.last_signal.si_code == SEGV_MAPERR);
    CHECK(harness.last_signal.si_addr == memory + PAGE + 5);
    CHECK(!store_fault(memory) && !store_fault(memory + 2 * PAGE));
}

TEST(calls_on_unmapped_memory_fail)
{
    unsigned char resident;
    char *hole = new_pages(3) + PAGE;
    CHECK(munmap(hole, PAGE) == 0);
    CHECK_FAILS(msync(hole, PAGE, MS_SYNC), ENOMEM);
    CHECK_FAILS(mprotect(hole, PAGE, PROT_READ), ENOMEM);
    CHECK_FAILS(madvise(hole, PAGE, MADV_NORMAL), ENOMEM);
    CHECK_FAILS(mincore(hole, PAGE, &resident), ENOMEM);
    CHECK_FAILS(mremap(hole, PAGE, 2 * PAGE, MREMAP_MAYMOVE), EFAULT);
}

TEST(protection_applies_to_the_program_and_to_syscalls)
{
    char *memory = new_pages(1);
    CHECK(mprotect(memory, PAGE, PROT_READ) == 0 && !load_fault(memory));
    CHECK(store_fault(memory) == SIGSEGV && harness.last_signal.si_code == SEGV_ACCERR);
    CHECK_FAILS(read(new_file("f", "x"), memory, 1), EFAULT);
    CHECK(mprotect(memory, PAGE, PROT_NONE) == 0 && load_fault(memory) == SIGSEGV);
    CHECK(mprotect(memory, PAGE, READ_WRITE) == 0 && !store_fault(memory));
}

TEST(written_code_can_be_run)
{
    static const unsigned char return_seven[] = {0xb8, 7, 0, 0, 0, 0xc3};
    void *code = memcpy(new_pages(1), return_seven, sizeof return_seven);
    CHECK(mprotect(code, PAGE, PROT_READ | PROT_EXEC) == 0 && ((int (*)(void))code)() == 7);
}

TEST(a_mapping_outlives_its_descriptor_and_name)
{
    int fd = new_paged_file(2);
    char *memory = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, PAGE);
    CHECK(memory != MAP_FAILED && close(fd) == 0 && unlink("f") == 0 && memory[0] == 'b');
}

TEST(shared_mappings_show_each_others_stores)
{
    char *one = map(1, READ_WRITE, MAP_SHARED, new_paged_file(1));
    char *two = map(1, PROT_READ, MAP_SHARED, must_open("f", O_RDONLY));
    CHECK(load(two) == 'a');
    one[0] = 'x';
    CHECK(load(two) == 'x');
}

TEST(a_memfd_can_back_a_ring_buffer)
{
    int fd = memfd_create("ring", 0);
    char *ring = new_pages(2);
    CHECK(ftruncate(fd, PAGE) == 0);
    for (int i = 0; i < 2; i++)
        CHECK(mmap(ring + i * PAGE, PAGE, READ_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) != MAP_FAILED);
    *(volatile char *)(ring + PAGE) = 'x';
    CHECK(load(ring) == 'x');
}

TEST(a_shared_mapping_agrees_with_read_and_write)
{
    int fd = new_file("f", "abc");
    char *memory = map(1, READ_WRITE, MAP_SHARED, fd);
    memory[0] = 'X';
    CHECK(holds("f", "Xbc") && pwrite(fd, "YZ", 2, 2) == 2 && !strcmp(memory, "XbYZ"));
    memory[1] = '-';
    CHECK(munmap(memory, PAGE) == 0 && holds("f", "X-YZ"));
}

TEST(private_stores_stay_out_of_the_file)
{
    new_file("f", "abc");
    char *memory = map(1, READ_WRITE, MAP_PRIVATE, must_open("f", O_RDONLY));
    memory[0] = 'X';
    CHECK(msync(memory, PAGE, MS_SYNC) == 0 && holds("f", "abc") && !strcmp(memory, "Xbc"));
}

TEST(a_mapping_needs_the_access_mode_of_its_descriptor)
{
    new_paged_file(1);
    int fd = must_open("f", O_RDONLY);
    CHECK_FAILS(mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, fd, 0), EACCES);
    CHECK_FAILS(mprotect(map(1, PROT_READ, MAP_SHARED, fd), PAGE, READ_WRITE), EACCES);
    CHECK_FAILS(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, must_open("f", O_WRONLY), 0), EACCES);
}

TEST(a_page_past_the_end_raises_sigbus)
{
    int fd = new_file("f", "x");
    char *memory = map(2, PROT_READ, MAP_PRIVATE, fd);
    CHECK(memory[PAGE - 1] == 0 && load_fault(memory + PAGE) == SIGBUS);
    CHECK(harness.last_signal.si_code == BUS_ADRERR &&
          harness.last_signal.si_addr == memory + PAGE);
}

TEST(the_faulting_range_follows_the_file_size)
{
    int fd = new_paged_file(2);
    char *memory = map(2, READ_WRITE, MAP_SHARED, fd);
    CHECK(load(memory + PAGE) == 'b' && ftruncate(fd, PAGE) == 0 &&
          load_fault(memory + PAGE) == SIGBUS);
    CHECK(ftruncate(fd, 2 * PAGE) == 0 && !load_fault(memory + PAGE) && load(memory + PAGE) == 0);
}

TEST(mremap_keeps_contents_and_adds_zeros)
{
    char *memory = new_pages(2);
    memory[0] = 'x';
    CHECK_FAILS(mremap(memory, PAGE, 2 * PAGE, 0), ENOMEM);
    char *moved = mremap(memory, PAGE, 4 * PAGE, MREMAP_MAYMOVE);
    CHECK(moved != MAP_FAILED && moved[0] == 'x' && moved[3 * PAGE] == 0 &&
          load_fault(memory) == SIGSEGV);
    CHECK(mremap(moved, 4 * PAGE, PAGE, 0) == moved && load_fault(moved + PAGE) == SIGSEGV);
}

TEST(mremap_moves_inaccessible_memory)
{
    char *from = new_pages(1), *to = new_pages(1);
    from[0] = 'x';
    CHECK(mprotect(from, PAGE, PROT_NONE) == 0);
    CHECK_FAILS(mremap(from, PAGE, PAGE, MREMAP_FIXED, to), EINVAL);
    CHECK(mremap(from, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to &&
          load_fault(to) == SIGSEGV);
    CHECK(mprotect(to, PAGE, PROT_READ) == 0 && to[0] == 'x');
}

TEST(a_grown_private_mapping_shows_more_of_the_file)
{
    char *memory =
        mremap(map(1, PROT_READ, MAP_PRIVATE, new_paged_file(3)), PAGE, 3 * PAGE, MREMAP_MAYMOVE);
    CHECK(memory != MAP_FAILED && memory[0] == 'a' && memory[2 * PAGE] == 'c');
}

TEST(a_grown_shared_mapping_stays_shared)
{
    char byte;
    int fd = new_paged_file(2);
    char *memory = mremap(map(1, READ_WRITE, MAP_SHARED, fd), PAGE, 2 * PAGE, MREMAP_MAYMOVE);
    CHECK(memory != MAP_FAILED && memory[PAGE] == 'b');
    memory[PAGE] = 'x';
    CHECK(pread(fd, &byte, 1, PAGE) == 1 && byte == 'x');
}

static char byte_after_dontneed(int flags, int fd)
{
    char *memory = map(1, READ_WRITE, flags, fd);
    memory[0] = 'x';
    CHECK(madvise(memory, PAGE, MADV_DONTNEED) == 0);
    return load(memory);
}

TEST(dontneed_discards_private_stores)
{
    CHECK(byte_after_dontneed(ANONYMOUS, -1) == 0);
    CHECK(byte_after_dontneed(MAP_PRIVATE, must_open("/dev/zero", O_RDONLY)) == 0);
    CHECK(byte_after_dontneed(MAP_PRIVATE, new_paged_file(1)) == 'a');
}

TEST(dontneed_keeps_shared_stores)
{
    CHECK(byte_after_dontneed(MAP_SHARED | MAP_ANONYMOUS, -1) == 'x');
    CHECK(byte_after_dontneed(MAP_SHARED, new_paged_file(1)) == 'x');
}

TEST(calls_on_a_range_check_their_arguments)
{
    char *memory = new_pages(1);
    CHECK_FAILS(mprotect(memory + 1, 1, PROT_READ), EINVAL);
    CHECK_FAILS(msync(memory + 1, 1, MS_SYNC), EINVAL);
    CHECK_FAILS(msync(memory, PAGE, MS_SYNC | MS_ASYNC), EINVAL);
    CHECK_FAILS(madvise(memory, PAGE, 9999), EINVAL);
}

TEST(a_locked_page_is_resident)
{
    unsigned char resident;
    char *memory = new_pages(1);
    CHECK(mlock(memory, PAGE) == 0 && mincore(memory, PAGE, &resident) == 0 && resident & 1);
    CHECK(munlock(memory, PAGE) == 0);
}

TEST(the_address_space_has_a_limit)
{
    set_soft_limit(RLIMIT_AS, 1UL << 30);
    CHECK_FAILS(mmap(NULL, 2UL << 30, PROT_NONE, ANONYMOUS, -1, 0), ENOMEM);
}

TEST(the_break_grows_and_shrinks)
{
    char *start = sbrk(2 * PAGE);
    CHECK(start != (void *)-1 && sbrk(0) == start + 2 * PAGE && !store_fault(start + 2 * PAGE - 1));
    CHECK(brk(start) == 0 && sbrk(0) == start);
}
