/* The main function for a libFuzzer harness. Link it in, as C or C++, in place of libFuzzer.
 *
 * `harness FILE...` runs each file once; with no file, standard input is the input.
 * `env-fuzz libfuzzer` sets these variables:
 *   ENVFUZZ_DRIVER_FUZZ      the files only warm the harness up, and the input is one read of stdin
 *   ENVFUZZ_DRIVER_PROGRESS  a descriptor that gets a byte as each file starts
 *   ENVFUZZ_DRIVER_QUIET     the files are not announced
 *   ENVFUZZ_DRIVER_RUNS      how many times each file is run
 *   ENVFUZZ_DRIVER_ASCII     changed inputs are made ASCII
 *
 * The archive holds this file in three parts, so that a harness with a main of its own links too.
 */
#if !defined ENVFUZZ_PART_SHARED && !defined ENVFUZZ_PART_MAIN && !defined ENVFUZZ_PART_RUN
#define ENVFUZZ_PART_SHARED
#define ENVFUZZ_PART_MAIN
#define ENVFUZZ_PART_RUN
#endif

#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WEAK __attribute__((weak))
#define IMPORTED __attribute__((weak, visibility("default")))
/* The largest message that env-fuzz makes. */
#define INPUT_LIMIT (16 << 20)
/* In a run, brk is free and mmap is a real syscall. Larger blocks are still better mapped, since
 * every heap page that a run touches has to be put back. */
#define MMAP_THRESHOLD (1 << 20)
#define REJECTED (-1)
/* A sanitizer's allocator has a region per size class. This much of each is mapped in advance. */
#define LARGEST_SIZE_CLASS (128 << 10)
#define READY_PER_CLASS (256 << 10)
#define READY_BLOCK_LIMIT 2048

typedef int envfuzz_test(const uint8_t *data, size_t size);

/* Private. The preloaded library of any later release reads it, so fields are only appended. */
struct envfuzz_harness {
    envfuzz_test *test;
    int (*initialize)(int *count, char ***arguments);
    size_t (*mutator)(uint8_t *data, size_t size, size_t limit, unsigned seed);
    size_t (*crossover)(const uint8_t *first, size_t first_size, const uint8_t *second,
                        size_t second_size, uint8_t *out, size_t limit, unsigned seed);
    int (*test_file)(const char *path);
    /* That library sets these. */
    size_t (*mutate)(uint8_t *data, size_t size, size_t limit);
    void (*after_input)(void);
};

extern struct envfuzz_harness envfuzz_harness;
int envfuzz_drive(int *count, char ***arguments);

#if defined ENVFUZZ_PART_MAIN || defined ENVFUZZ_PART_RUN
envfuzz_test LLVMFuzzerTestOneInput;
WEAK int LLVMFuzzerInitialize(int *count, char ***arguments);
WEAK size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t limit, unsigned seed);
WEAK size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size,
                                      const uint8_t *second, size_t second_size, uint8_t *out,
                                      size_t limit, unsigned seed);

static int start(int *count, char ***arguments, envfuzz_test *test)
{
    /* env-fuzz looks for this text in the file, to see that the program comes here. */
    static const char *volatile mark;
    mark = "ENVFUZZ_DRIVER_IS_STARTED", (void)mark;
    envfuzz_harness.test = test;
    envfuzz_harness.initialize = LLVMFuzzerInitialize;
    envfuzz_harness.mutator = LLVMFuzzerCustomMutator;
    envfuzz_harness.crossover = LLVMFuzzerCustomCrossOver;
    return envfuzz_drive(count, arguments);
}
#endif

#ifdef ENVFUZZ_PART_RUN
int LLVMFuzzerRunDriver(int *count, char ***arguments, envfuzz_test *test)
{
    exit(start(count, arguments, test));
}
#endif

#ifdef ENVFUZZ_PART_SHARED
struct envfuzz_harness envfuzz_harness;

#pragma weak dlsym
IMPORTED void __sanitizer_purge_allocator(void);
IMPORTED int __sanitizer_install_malloc_and_free_hooks(void (*on_malloc)(const volatile void *,
                                                                         size_t),
                                                       void (*on_free)(const volatile void *));
IMPORTED void __sanitizer_set_death_callback(void (*callback)(void));

/* So that objects built for libFuzzer link as they are. env-fuzz brings its own coverage. */
#define UNUSED_CALLBACK(name)                                                                      \
    WEAK void __sanitizer_cov_##name(void)                                                         \
    {                                                                                              \
    }
UNUSED_CALLBACK(8bit_counters_init)
UNUSED_CALLBACK(pcs_init)
UNUSED_CALLBACK(trace_pc)
UNUSED_CALLBACK(trace_pc_guard)
UNUSED_CALLBACK(trace_pc_guard_init)
UNUSED_CALLBACK(trace_pc_indir)
UNUSED_CALLBACK(trace_cmp1)
UNUSED_CALLBACK(trace_cmp2)
UNUSED_CALLBACK(trace_cmp4)
UNUSED_CALLBACK(trace_cmp8)
UNUSED_CALLBACK(trace_const_cmp1)
UNUSED_CALLBACK(trace_const_cmp2)
UNUSED_CALLBACK(trace_const_cmp4)
UNUSED_CALLBACK(trace_const_cmp8)
UNUSED_CALLBACK(trace_switch)
UNUSED_CALLBACK(trace_div4)
UNUSED_CALLBACK(trace_div8)
UNUSED_CALLBACK(trace_gep)
WEAK __thread uintptr_t __sancov_lowest_stack;

WEAK size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t limit)
{
    return envfuzz_harness.mutate ? envfuzz_harness.mutate(data, size, limit) : size;
}

/* The process that is inside the harness, if any. The harness's own children may exit. */
static pid_t testing;
static bool is_fuzzing;

/* ASan's report needs files that the recording lacks. It is left to the run that confirms it. */
void __asan_on_error(void)
{
    if (is_fuzzing)
        abort();
}

static void refuse_exit(void)
{
    if (testing == getpid()) {
        fputs("ERROR: the fuzz target exited\n", stderr);
        abort();
    }
}

/* The block has exactly the input's size, so that a sanitizer sees a read past its end. */
static int test(const uint8_t *input, size_t size, pid_t self)
{
    uint8_t *copy = (uint8_t *)malloc(size);
    if (size)
        memcpy(copy, input, size);
    testing = self;
    int result = envfuzz_harness.test(copy, size);
    testing = 0;
    free(copy);
    if (envfuzz_harness.after_input)
        envfuzz_harness.after_input();
    return result;
}

static int test_file(const char *path)
{
    const char *runs = getenv("ENVFUZZ_DRIVER_RUNS");
    int fd = path ? open(path, O_RDONLY) : STDIN_FILENO;
    uint8_t *data = NULL;
    size_t size = 0, room = 0;
    for (ssize_t got = 1; got; size += got) {
        if (size == room)
            data = (uint8_t *)realloc(data, room = 2 * room + 4096);
        if (fd < 0 || !data || (got = read(fd, data + size, room - size)) < 0) {
            perror(path ? path : "stdin");
            _exit(EXIT_FAILURE);
        }
    }
    if (path)
        close(fd);
    int result = test(data, size, getpid());
    for (long left = runs ? atol(runs) : 0; left > 1; left--)
        test(data, size, getpid());
    free(data);
    return result;
}

/* env-fuzz discards a run that makes a call which the recording cannot answer. This call is
 * harmless, and its argument varies with the input. */
static void keep_out_of_corpus(const uint8_t *input, size_t size)
{
    uint32_t hash = 0;
    for (size_t i = 0; i < size; i++)
        hash = hash * 16777619 + input[i] + 1;
    getpriority(PRIO_PROCESS, hash | 1U << 30);
}

/* Otherwise each run would have the allocator map its regions again. */
static void grow_sanitizer_heap(void)
{
    static void *volatile blocks[READY_BLOCK_LIMIT];
    for (size_t size = 8; size <= LARGEST_SIZE_CLASS; size += size < 256 ? 16 : size / 8) {
        size_t count = 0;
        for (; count < READY_BLOCK_LIMIT && count * size < READY_PER_CLASS; count++)
            blocks[count] = malloc(size);
        while (count)
            free(blocks[--count]);
        __sanitizer_purge_allocator();
    }
}

static void make_ascii(uint8_t *data, size_t size)
{
    for (uint8_t *at = data; at < data + size; at++) {
        *at &= 127;
        *at = (*at >= ' ' && *at < 127) || (*at >= '\t' && *at <= '\r') ? *at : ' ';
    }
}

/* env-fuzz takes its snapshot at the read, so what comes before it is done only once. */
static void serve_fuzzer(char **warm_ups)
{
    static uint8_t input[INPUT_LIMIT];
    pid_t self = getpid();
    bool is_ascii = getenv("ENVFUZZ_DRIVER_ASCII");
    while (*warm_ups)
        test_file(*warm_ups++);
    if (__sanitizer_purge_allocator)
        grow_sanitizer_heap();
    if (__sanitizer_set_death_callback)
        __sanitizer_set_death_callback(abort);
    is_fuzzing = true;
    /* Only in persistent mode does a second read bring an input. */
    for (bool is_first = true;; is_first = false) {
        ssize_t got = read(STDIN_FILENO, input, sizeof input);
        size_t size = got > 0 ? got : 0;
        if (!size && !is_first)
            break;
        make_ascii(input, size * is_ascii);
        if (test(input, size, self) == REJECTED)
            keep_out_of_corpus(input, size);
    }
    _exit(0);
}

static bool has_one_thread(void)
{
    struct stat tasks;
    return !stat("/proc/self/task", &tasks) && tasks.st_nlink == 3;
}

static long live_blocks;

static void count_malloc(const volatile void *block, size_t size)
{
    (void)block, (void)size;
    __atomic_add_fetch(&live_blocks, 1, __ATOMIC_RELAXED);
}

static void count_free(const volatile void *block)
{
    (void)block;
    __atomic_sub_fetch(&live_blocks, 1, __ATOMIC_RELAXED);
}

/* The search for leaks at exit takes longer than most inputs. As under libFuzzer, an input that
 * frees as many blocks as it allocates goes without. */
static void test_file_and_exit(const char *path)
{
    bool counts = getenv("ENVFUZZ_DRIVER_QUIET") && __sanitizer_install_malloc_and_free_hooks &&
                  __sanitizer_install_malloc_and_free_hooks(count_malloc, count_free);
    test_file(path);
    if (counts && !live_blocks)
        fflush(NULL), _exit(0);
    exit(0);
}

/* Runs the file in a fork, isolated from earlier files. If that fails, this process fails alike. */
static void test_file_apart(const char *path)
{
    int status = 0;
    fflush(NULL);
    pid_t child = fork();
    if (!child)
        test_file_and_exit(path);
    if (child < 0) {
        test_file(path);
        return;
    }
    waitpid(child, &status, 0);
    if (WIFSIGNALED(status)) {
        signal(WTERMSIG(status), SIG_DFL);
        raise(WTERMSIG(status));
    }
    if (status)
        _exit(WEXITSTATUS(status));
}

static long milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void test_files(char **paths)
{
    const char *progress = getenv("ENVFUZZ_DRIVER_PROGRESS");
    bool announces = !getenv("ENVFUZZ_DRIVER_QUIET");
    for (; *paths; paths++) {
        long start = milliseconds();
        if (progress && write(atoi(progress), ".", 1) != 1)
            _exit(EXIT_FAILURE);
        if (announces)
            fprintf(stderr, "Running: %s\n", *paths);
        /* A fork would leave the harness's threads behind. */
        if (paths[1] && has_one_thread())
            test_file_apart(*paths);
        else
            test_file(*paths);
        if (announces)
            fprintf(stderr, "Executed %s in %ld ms\n", *paths, milliseconds() - start);
    }
}

/* They are listed first, since LLVMFuzzerInitialize may change the arguments. */
static char **list_files(int count, char **arguments)
{
    static char **volatile files; /* so that LeakSanitizer sees it in use */
    char **next = files = (char **)calloc(count, sizeof *files);
    for (int i = 1; i < count && strcmp(arguments[i], "-ignore_remaining_args=1"); i++)
        if (arguments[i][0] != '-')
            *next++ = arguments[i];
    return files;
}

int envfuzz_drive(int *count, char ***arguments)
{
#ifdef M_MMAP_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
    mallopt(M_TRIM_THRESHOLD, 2 * MMAP_THRESHOLD);
#endif
    char **files = list_files(*count, *arguments);
    if (envfuzz_harness.initialize)
        envfuzz_harness.initialize(count, arguments);
    atexit(refuse_exit);
    envfuzz_harness.test_file = test_file;
    /* A static program has no dlsym. The handle 0 is RTLD_DEFAULT. */
    void *(*volatile look_up)(void *, const char *) = dlsym;
    void *preloaded = look_up ? look_up(NULL, "envfuzz_preloaded") : NULL;
    if (preloaded)
        ((void (*)(struct envfuzz_harness *, char **))preloaded)(&envfuzz_harness, files);
    if (getenv("ENVFUZZ_DRIVER_FUZZ"))
        serve_fuzzer(files);
    else if (*files)
        test_files(files);
    else
        test_file(NULL);
    return 0;
}
#endif

#ifdef __cplusplus
}
#endif

#ifdef ENVFUZZ_PART_MAIN
int main(int count, char **arguments)
{
    return start(&count, &arguments, LLVMFuzzerTestOneInput);
}
#endif
