/* Reading, writing, seeking and resizing regular files and memfds. */
#include "runtime/model/conformance/harness.h"
#include <sys/sendfile.h>

static int new_sealed_file(int seals)
{
    int fd = memfd_create("sealed", MFD_ALLOW_SEALING);
    put(fd, "text");
    CHECK(fcntl(fd, F_ADD_SEALS, seals) == 0);
    return fd;
}

TEST(reads_and_writes_move_the_offset)
{
    int fd = new_file("f", "abcdef");
    CHECK(read_byte(fd) == 1 && offset_of(fd) == 1);
    put(fd, "XY");
    CHECK(reads(fd, "def") && reads(fd, "") && holds("f", "aXYdef"));
}

TEST(lseek_counts_from_start_offset_or_end)
{
    int fd = new_file("f", "abcdef");
    CHECK(lseek(fd, 2, SEEK_SET) == 2 && lseek(fd, 1, SEEK_CUR) == 3 &&
          lseek(fd, -1, SEEK_END) == 5);
    CHECK_FAILS(lseek(fd, -7, SEEK_END), EINVAL);
    CHECK_FAILS(lseek(fd, 0, 99), EINVAL);
    CHECK(offset_of(fd) == 5);
}

TEST(seeking_past_the_end_does_not_grow_the_file)
{
    int fd = new_file("f", "x");
    CHECK(lseek(fd, 100, SEEK_SET) == 100 && reads(fd, "") && write(fd, "", 0) == 0);
    CHECK(fstat_of(fd).st_size == 1);
}

TEST(a_huge_hole_reads_as_zeros_and_takes_no_space)
{
    const off_t far = 5L << 30;
    long value = -1;
    int fd = new_file("f", "");
    CHECK(pwrite(fd, "x", 1, far) == 1 && fstat_of(fd).st_size == far + 1);
    CHECK(pread(fd, &value, sizeof value, far / 2) == sizeof value && value == 0);
    CHECK(fstat_of(fd).st_blocks < 10000 && unlink("f") == 0);
}

TEST(data_and_holes_can_be_sought)
{
    int fd = new_file("f", "text");
    CHECK(lseek(fd, 1, SEEK_DATA) == 1 && lseek(fd, 0, SEEK_HOLE) == 4);
    CHECK_FAILS(lseek(fd, 4, SEEK_DATA), ENXIO);
    CHECK_FAILS(lseek(fd, 5, SEEK_HOLE), ENXIO);
}

TEST(pread_and_pwrite_leave_the_offset)
{
    char buffer[8];
    int fd = new_file("f", "abcd");
    CHECK(pwrite(fd, "X", 1, 2) == 1 && pread(fd, buffer, 8, 1) == 3 && !memcmp(buffer, "bXd", 3));
    CHECK(offset_of(fd) == 0);
    CHECK_FAILS(pread(fd, buffer, 1, -1), EINVAL);
}

TEST(append_writes_at_the_current_end)
{
    int other = new_file("f", "a"), fd = must_open("f", O_RDWR | O_APPEND);
    CHECK(offset_of(fd) == 0 && pwrite(other, "b", 1, 1) == 1);
    put(fd, "c");
    CHECK(offset_of(fd) == 3 && pwrite(fd, "d", 1, 0) == 1 && holds("f", "abcd"));
}

TEST(vectors_are_used_in_order)
{
    char head[2], tail[8];
    int fd = new_file("f", "");
    CHECK(writev(fd, (struct iovec[]){{"abc", 3}, {NULL, 0}, {"de", 2}}, 3) == 5);
    CHECK(preadv(fd, (struct iovec[]){{head, 2}, {tail, 8}}, 2, 0) == 5);
    CHECK(!memcmp(head, "ab", 2) && !memcmp(tail, "cde", 3));
}

TEST(the_number_of_vectors_is_limited)
{
    static struct iovec vectors[IOV_MAX + 1];
    int fd = new_file("f", "");
    CHECK(writev(fd, vectors, IOV_MAX) == 0);
    CHECK_FAILS(writev(fd, vectors, IOV_MAX + 1), EINVAL);
}

TEST(a_bad_buffer_is_refused)
{
    int fd = new_file("f", "x");
    CHECK_FAILS(read(fd, bad_address, 1), EFAULT);
    CHECK_FAILS(write(fd, bad_address, 1), EFAULT);
    CHECK(reads(fd, "x"));
}

TEST(pwritev2_can_append)
{
    int fd = new_file("f", "ab");
    CHECK(pwritev2(fd, &(struct iovec){"c", 1}, 1, 0, RWF_APPEND) == 1);
    CHECK(holds("f", "abc") && offset_of(fd) == 0);
}

TEST(preadv2_uses_the_offset_when_given_minus_one)
{
    char byte;
    struct iovec room = {&byte, 1};
    int fd = new_file("f", "ab");
    CHECK(preadv2(fd, &room, 1, -1, 0) == 1 && byte == 'a' && offset_of(fd) == 1);
    CHECK_FAILS(preadv2(fd, &room, 1, 0, 1 << 30), EOPNOTSUPP);
}

TEST(truncating_discards_bytes_for_good)
{
    char buffer[8];
    int fd = new_file("f", "abcdef");
    CHECK(lseek(fd, 5, SEEK_SET) == 5 && truncate("f", 2) == 0 && ftruncate(fd, 4) == 0);
    CHECK(pread(fd, buffer, 8, 0) == 4 && !memcmp(buffer, "ab\0\0", 4) && offset_of(fd) == 5);
}

TEST(truncate_needs_a_writable_regular_file)
{
    CHECK_FAILS(ftruncate(new_file("f", ""), -1), EINVAL);
    CHECK_FAILS(ftruncate(must_open("f", O_RDONLY), 0), EINVAL);
    CHECK_FAILS(ftruncate(new_pipe(0).writer, 0), EINVAL);
    CHECK_FAILS(truncate(".", 0), EISDIR);
}

TEST(fallocate_grows_a_file_unless_told_not_to)
{
    int fd = new_file("f", "x");
    CHECK(fallocate(fd, 0, 10, 90) == 0 && fstat_of(fd).st_size == 100);
    CHECK(fallocate(fd, 0, 0, 5) == 0 && fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, 9000) == 0);
    CHECK(fstat_of(fd).st_size == 100);
}

TEST(a_punched_hole_reads_as_zeros)
{
    char buffer[8];
    int fd = new_file("f", "abcd");
    CHECK(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 1, 2) == 0);
    CHECK(read(fd, buffer, 8) == 4 && !memcmp(buffer, "a\0\0d", 4));
}

TEST(fallocate_checks_its_arguments)
{
    CHECK_FAILS(fallocate(new_file("f", ""), 0, 0, 0), EINVAL);
    CHECK_FAILS(fallocate(must_open("f", O_RDONLY), 0, 0, 1), EBADF);
    CHECK_FAILS(fallocate(new_pipe(0).writer, 0, 0, 1), ESPIPE);
}

TEST(sendfile_copies_and_moves_both_offsets)
{
    int from = new_file("a", "text"), to = new_file("b", "");
    CHECK(sendfile(to, from, NULL, 99) == 4 && holds("b", "text"));
    CHECK(offset_of(from) == 4 && offset_of(to) == 4 && sendfile(to, from, NULL, 99) == 0);
}

TEST(sendfile_can_use_an_offset_of_its_own)
{
    int ends[2], from = new_file("f", "abcd");
    off_t offset = 1;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 &&
          sendfile(ends[0], from, &offset, 2) == 2);
    CHECK(reads(ends[1], "bc") && offset == 3 && offset_of(from) == 0);
}

TEST(sendfile_checks_the_access_modes)
{
    int from = new_file("a", "x"), to = new_file("b", "");
    CHECK_FAILS(sendfile(to, must_open("a", O_WRONLY), NULL, 1), EBADF);
    CHECK_FAILS(sendfile(must_open("b", O_RDONLY), from, NULL, 1), EBADF);
    CHECK_FAILS(sendfile(must_open("b", O_WRONLY | O_APPEND), from, NULL, 1), EINVAL);
}

TEST(syncing_and_advice_change_nothing)
{
    int fd = new_file("f", "x");
    CHECK(fsync(fd) == 0 && fdatasync(fd) == 0 &&
          sync_file_range(fd, 0, 1, SYNC_FILE_RANGE_WRITE) == 0);
    CHECK(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) == 0 &&
          posix_fadvise(fd, 0, 0, 99) == EINVAL);
    CHECK(reads(fd, "x"));
}

TEST(fionread_counts_to_the_end_of_a_file)
{
    int fd = new_file("f", "abcd");
    CHECK(read_byte(fd) == 1 && unread_bytes(fd) == 3);
}

TEST(the_file_size_limit_cuts_a_write_and_then_signals)
{
    int fd = new_file("f", "");
    catch_signal(SIGXFSZ, 0);
    set_soft_limit(RLIMIT_FSIZE, 3);
    CHECK(write(fd, "abcde", 5) == 3 && !caught(SIGXFSZ));
    CHECK_FAILS(write(fd, "f", 1), EFBIG);
    CHECK_FAILS(ftruncate(fd, 4), EFBIG);
    CHECK(caught(SIGXFSZ) == 2);
}

TEST(a_memfd_is_a_nameless_file)
{
    int fd = memfd_create("name", MFD_CLOEXEC);
    put(fd, "text");
    CHECK(S_ISREG(fstat_of(fd).st_mode) && fstat_of(fd).st_nlink == 0);
    CHECK(lseek(fd, 0, SEEK_SET) == 0 && reads(fd, "text") && fcntl(fd, F_GETFD) == FD_CLOEXEC);
    CHECK_FAILS(memfd_create("name", 1 << 20), EINVAL);
}

TEST(the_write_seal_forbids_writes)
{
    int fd = new_sealed_file(F_SEAL_WRITE);
    CHECK(fcntl(fd, F_GET_SEALS) & F_SEAL_WRITE);
    CHECK_FAILS(pwrite(fd, "x", 1, 0), EPERM);
    CHECK_FAILS(mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, fd, 0), EPERM);
}

TEST(the_size_seals_fix_the_size)
{
    int fd = new_sealed_file(F_SEAL_GROW | F_SEAL_SHRINK);
    CHECK_FAILS(ftruncate(fd, 3), EPERM);
    CHECK_FAILS(ftruncate(fd, 5), EPERM);
    CHECK_FAILS(write(fd, "x", 1), EPERM);
    CHECK(pwrite(fd, "x", 1, 0) == 1);
}

TEST(seals_can_be_sealed)
{
    CHECK_FAILS(fcntl(new_sealed_file(F_SEAL_SEAL), F_ADD_SEALS, F_SEAL_GROW), EPERM);
    CHECK_FAILS(fcntl(new_pipe(0).reader, F_GET_SEALS), EINVAL);
}

TEST(a_writable_mapping_keeps_out_the_write_seal)
{
    int fd = new_sealed_file(0);
    void *memory = mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, fd, 0);
    CHECK_FAILS(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE), EBUSY);
    CHECK(munmap(memory, PAGE) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE) == 0);
}
