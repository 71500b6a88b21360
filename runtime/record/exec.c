/* Finding what execve would run, #! lines included, and running it under the runtime. */
#include "record/exec.h"

#include <unistd.h>

#include "base/arena.h"
#include "base/guest.h"
#include "base/sys.h"
#include "base/text.h"
#include "load/elf.h"
#include "load/script.h"
#include "record/fork.h"

/* The kernel's limit. */
#define POINTER_LIMIT (6 * 1024 * 1024 / 8)

static struct {
    char name[PATH_LIMIT + 32];
    struct script script;
    char variable[sizeof HANDOVER_VARIABLE + 2 * sizeof(struct handover) + PATH_LIMIT + 32];
    const char **pointers;
} exec;

static long open_executable(int directory, const char *path, int flags)
{
    struct stat status;
    long result = sys(newfstatat, directory, path, &status, flags);
    if (!result && !S_ISREG(status.st_mode))
        result = S_ISLNK(status.st_mode) ? -ELOOP : -EACCES;
    result = result ?: sys(faccessat2, directory, path, X_OK, AT_EACCESS | flags);
    if (result)
        return result;
    if (*path)
        return sys(openat, directory, path, O_RDONLY);
    struct text link = {0};
    text_add(&link, "/proc/thread-self/fd/%d", directory);
    return sys(open, link.data, O_RDONLY);
}

static long check_elf(int fd)
{
    struct elf elf;
    char path[PATH_LIMIT];
    long result = elf_read(&elf, fd);
    if (result || !elf_loader_path(&elf, path))
        return result;
    long loader = open_executable(AT_FDCWD, path, 0);
    if (is_error(loader))
        return loader;
    result = elf_read(&elf, loader) ? -ELIBBAD : 0;
    sys(close, loader);
    return result;
}

/* Returns a descriptor of the ELF program that will run. */
static long resolve(struct exec_request request)
{
    long fd = open_executable(request.directory, request.path, request.flags);
    for (exec.script = (struct script){.name = exec.name}; !is_error(fd);) {
        char *line = script_next_line(&exec.script);
        const char *interpreter = NULL;
        long size = sys(pread64, fd, line, SCRIPT_LINE, 0);
        line[MAX(size, 0)] = 0;
        long result =
            strncmp(line, "#!", 2) ? check_elf(fd) : script_parse(&exec.script, &interpreter);
        if (!result && !interpreter)
            break;
        sys(close, fd);
        fd = result ?: open_executable(AT_FDCWD, interpreter, 0);
    }
    return fd;
}

static long set_name(struct exec_request request)
{
    long length = guest_strnlen(request.path, PATH_LIMIT);
    if (length < 0 || length == PATH_LIMIT)
        return length < 0 ? -EFAULT : -ENAMETOOLONG;
    struct text prefix = {0};
    if (request.directory != AT_FDCWD && *request.path != '/')
        text_add(&prefix, length ? "/dev/fd/%d/" : "/dev/fd/%d", request.directory);
    memcpy(exec.name, prefix.data, prefix.size);
    memcpy(exec.name + prefix.size, request.path, length + 1);
    return 0;
}

/* Copies pointers up to a NULL, without it. Returns the new count or a negative errno. */
static long append_list(long count, char *const *list)
{
    for (; list && count >= 0; list++, count++) {
        if (count >= POINTER_LIMIT)
            return -E2BIG;
        if (!guest_copy(&exec.pointers[count], list, sizeof *list))
            return -EFAULT;
        if (!exec.pointers[count])
            break;
    }
    return count;
}

static const char *write_handover(const struct handover *handover)
{
    char *out = exec.variable + strlen(HANDOVER_VARIABLE);
    memcpy(exec.variable, HANDOVER_VARIABLE, sizeof HANDOVER_VARIABLE);
    for (size_t i = 0; i < 2 * sizeof *handover; i++)
        *out++ = 'a' + (((const uint8_t *)handover)[i / 2] >> i % 2 * 4 & 15);
    memcpy(out, exec.name, strlen(exec.name) + 1);
    return exec.variable;
}

const char *exec_read_handover(const char *value, struct handover *handover)
{
    for (size_t i = 0; i < sizeof *handover; i++, value += 2)
        ((uint8_t *)handover)[i] = (value[0] - 'a') | (value[1] - 'a') << 4;
    return value;
}

static long run(struct exec_request request, const struct handover *handover)
{
    if (!exec.pointers)
        exec.pointers = arena_private((POINTER_LIMIT + 4) * sizeof *exec.pointers);
    long count = 0;
    for (size_t i = exec.script.prefix_count; i > 0; i--)
        exec.pointers[count++] = exec.script.prefix[i - 1];
    /* A script's path takes the place of its first argument. */
    char *first = NULL;
    if (count && request.arguments && guest_copy(&first, request.arguments, sizeof first) && first)
        request.arguments++;
    count = append_list(count, request.arguments);
    if (count < 0)
        return count;
    exec.pointers[count++] = NULL;
    const char **environment = &exec.pointers[count];
    count = append_list(count, request.environment);
    if (count < 0)
        return count;
    exec.pointers[count++] = write_handover(handover);
    exec.pointers[count] = NULL;
    fork_return_memory();
    return sys(execveat, descriptors.runtime_fd, "", exec.pointers, environment, AT_EMPTY_PATH);
}

long exec_program(struct exec_request request, struct handover handover)
{
    long fd = set_name(request) ?: resolve(request);
    if (is_error(fd))
        return fd;
    handover.program_fd = fd;
    handover.descriptors = descriptors;
    long result = run(request, &handover);
    sys(close, fd);
    return result;
}
