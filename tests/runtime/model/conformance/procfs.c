/* What /proc/self shows of the process. */
#include "runtime/model/conformance/harness.h"
#include <sys/eventfd.h>
#include <sys/prctl.h>

/* This result, and that of text_of, last until the next call. */
static const char *path_with(const char *format, int number)
{
    static char path[64];
    snprintf(path, sizeof path, format, number);
    return path;
}

static const char *link_of(int fd)
{
    return path_with("/proc/self/fd/%d", fd);
}

static const char *text_of(const char *path)
{
    static char text[1 << 18];
    size_t length = 0;
    int fd = must_open(path, O_RDONLY);
    for (ssize_t size; (size = read(fd, text + length, sizeof text - 1 - length)) > 0;)
        length += size;
    text[length] = 0;
    close(fd);
    return text;
}

static unsigned long field_of(const char *path, const char *label, int base)
{
    const char *found = strstr(text_of(path), label);
    CHECK(found);
    return strtoul(found + strlen(label), NULL, base);
}

static bool lists(const char *path, int number)
{
    bool found = false;
    DIR *listing = opendir(path);
    CHECK(listing);
    for (struct dirent *entry; (entry = readdir(listing));)
        found |= atoi(entry->d_name) == number;
    closedir(listing);
    return found;
}

/* Whether the line of /proc/self/maps that covers the address has this text. */
static bool mapping_has(const void *address, const char *text)
{
    for (const char *line = text_of("/proc/self/maps"), *next; (next = strchr(line, '\n'));
         line = next + 1) {
        uintptr_t start, end;
        CHECK(sscanf(line, "%lx-%lx", &start, &end) == 2);
        if (start <= (uintptr_t)address && (uintptr_t)address < end)
            return memmem(line, next - line, text, strlen(text));
    }
    return false;
}

TEST(self_is_a_link_to_the_process_id)
{
    CHECK(links_to("/proc/self", path_with("%d", getpid())));
    CHECK_FAILS(access(path_with("/proc/%d", NO_SUCH_PID), F_OK), ENOENT);
}

TEST(a_descriptor_link_names_the_current_file)
{
    int fd = new_file("a", "");
    CHECK(links_to(link_of(fd), absolute("a")));
    CHECK(dup2(new_file("b", ""), fd) == fd && links_to(link_of(fd), absolute("b")));
    close(fd);
    CHECK_FAILS(access(link_of(fd), F_OK), ENOENT);
}

TEST(a_descriptor_link_follows_rename_and_unlink)
{
    int fd = new_file("a", "");
    CHECK(rename("a", "b") == 0 && links_to(link_of(fd), absolute("b")));
    CHECK(unlink("b") == 0 && links_to(link_of(fd), absolute("b (deleted)")));
}

TEST(nameless_files_have_descriptive_links)
{
    char expected[64];
    int pipe = new_pipe(0).reader, unix_socket = socket(AF_UNIX, SOCK_STREAM, 0);
    sprintf(expected, "pipe:[%lu]", fstat_of(pipe).st_ino);
    CHECK(links_to(link_of(pipe), expected));
    sprintf(expected, "socket:[%lu]", fstat_of(unix_socket).st_ino);
    CHECK(links_to(link_of(unix_socket), expected));
    CHECK(links_to(link_of(eventfd(0, 0)), "anon_inode:[eventfd]"));
    CHECK(links_to(link_of(memfd_create("name", 0)), "/memfd:name (deleted)"));
}

TEST(opening_a_descriptor_link_opens_the_file_anew)
{
    int fd = new_file("f", "text");
    CHECK(reads(fd, "text") && unlink("f") == 0 && holds(link_of(fd), "text"));
    CHECK(holds(path_with("/dev/fd/%d", fd), "text"));
}

TEST(a_pipe_can_be_opened_through_its_link)
{
    struct pipe_ends ends = new_pipe(0);
    put(must_open(link_of(ends.writer), O_WRONLY), "x");
    CHECK(reads(ends.reader, "x"));
}

TEST(a_path_can_go_through_a_descriptor_link)
{
    new_file("f", "x");
    CHECK(holds(path_with("/proc/self/fd/%d/f", must_open(".", O_PATH)), "x"));
}

TEST(the_open_descriptors_are_listed)
{
    CHECK(dup2(new_file("f", ""), 70) == 70 && lists("/proc/self/fd", 70));
    CHECK(close(70) == 0 && !lists("/proc/self/fd", 70));
}

TEST(fdinfo_shows_the_offset_and_flags)
{
    int fd = must_open("f", O_WRONLY | O_CREAT | O_APPEND);
    put(fd, "abc");
    const char *path = path_with("/proc/self/fdinfo/%d", fd);
    CHECK(field_of(path, "pos:", 10) == 3 && field_of(path, "flags:", 8) & O_APPEND);
}

TEST(cwd_follows_chdir)
{
    new_directory("d");
    const char *expected = absolute("d");
    CHECK(chdir("d") == 0 && links_to("/proc/self/cwd", expected) &&
          links_to("/proc/self/root", "/"));
}

TEST(exe_is_the_program)
{
    char path[PATH_MAX] = "", magic[4];
    CHECK(readlink("/proc/self/exe", path, sizeof path - 1) > 0 && path[0] == '/');
    CHECK(!strcmp(basename(path), program_invocation_short_name));
    CHECK(read(must_open("/proc/self/exe", O_RDONLY), magic, 4) == 4 &&
          !memcmp(magic, "\177ELF", 4));
}

TEST(cmdline_starts_with_the_name_of_the_program)
{
    CHECK(!strcmp(text_of("/proc/self/cmdline"), program_invocation_name));
}

TEST(comm_is_the_name_that_prctl_has)
{
    char name[16];
    CHECK(prctl(PR_SET_NAME, "first") == 0 && holds("/proc/self/comm", "first\n"));
    put(must_open("/proc/self/comm", O_WRONLY), "second");
    CHECK(prctl(PR_GET_NAME, name) == 0 && !strcmp(name, "second"));
}

TEST(status_shows_the_ids)
{
    CHECK(field_of("/proc/self/status", "\nPid:", 10) == (unsigned)getpid());
    CHECK(field_of("/proc/self/status", "\nPPid:", 10) == (unsigned)getppid());
    CHECK(field_of("/proc/self/status", "\nUid:", 10) == getuid());
}

TEST(status_shows_the_current_masks)
{
    umask(057);
    block(SIGUSR1);
    CHECK(field_of("/proc/self/status", "\nUmask:", 8) == 057);
    CHECK(field_of("/proc/self/status", "\nSigBlk:", 16) == 1 << (SIGUSR1 - 1));
}

TEST(stat_shows_a_running_process)
{
    int pid, parent;
    char state;
    CHECK(sscanf(text_of("/proc/self/stat"), "%d (%*[^)]) %c %d", &pid, &state, &parent) == 3);
    CHECK(pid == getpid() && state == 'R' && parent == getppid());
}

TEST(limits_shows_the_current_limit)
{
    set_soft_limit(RLIMIT_NOFILE, 77);
    CHECK(field_of("/proc/self/limits", "Max open files", 10) == 77);
}

TEST(maps_follows_mmap_mprotect_and_munmap)
{
    char *memory = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, new_file("f", "x"), 0);
    CHECK(mapping_has(memory, "r--s") && mapping_has(memory, absolute("f")));
    CHECK(mprotect(memory, PAGE, PROT_READ | PROT_WRITE) == 0 && mapping_has(memory, "rw-s"));
    CHECK(munmap(memory, PAGE) == 0 && !mapping_has(memory, absolute("f")));
}

TEST(maps_has_the_code)
{
    CHECK(mapping_has(mapping_has, "r-xp"));
}

TEST(maps_names_the_stack)
{
    CHECK(mapping_has(__builtin_frame_address(0), "[stack]"));
}

TEST(libc_finds_the_main_stack)
{
    pthread_attr_t attributes;
    void *start;
    size_t size;
    CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0);
    CHECK(pthread_attr_getstack(&attributes, &start, &size) == 0 &&
          (uintptr_t)&size - (uintptr_t)start < size);
}

static void look_at_own_task(void)
{
    char expected[64];
    CHECK(lists("/proc/self/task", gettid()) && lists("/proc/self/task", getpid()));
    CHECK(field_of("/proc/self/status", "\nThreads:", 10) == 2);
    sprintf(expected, "%d/task/%d", getpid(), gettid());
    CHECK(links_to("/proc/thread-self", expected) && prctl(PR_SET_NAME, "worker") == 0);
    CHECK(holds(path_with("/proc/self/task/%d/comm", gettid()), "worker\n"));
    CHECK(!holds("/proc/self/comm", "worker\n"));
}

TEST(each_thread_has_a_task_directory)
{
    join(start_thread(look_at_own_task));
}
