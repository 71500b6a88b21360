/* The .gcda files that a run has written, and the gcov functions that write the remaining ones. */
#include "model/fs/profiles.h"

#include "base/plan.h"
#include "base/report.h"
#include "include/layout/probes.h"
#include "load/overlay.h"
#include "model/fs/content.h"
#include "model/fs/regular.h"

#define SUFFIX ".gcda"

struct profile {
    struct profile *next;
    const char *path;
    struct inode *inode;
};

struct file *profiles_open(const char *path, int flags)
{
    if (!plan->profiling || !kernel.has_begun || (flags & O_ACCMODE) != O_RDWR)
        return NULL;
    size_t size = fetch_length(path, PATH_LIMIT, -ENAMETOOLONG);
    if (size < strlen(SUFFIX) || strcmp(path + size - strlen(SUFFIX), SUFFIX))
        return NULL;
    char whole[2 * PATH_LIMIT];
    size_t start =
        *path == '/' ? 0 : dentry_path(current_process->directory->dentry, NULL, whole) + 1;
    if (start)
        whole[start - 1] = '/';
    memcpy(whole + start, path, size);
    kernel.profiles = NEW(struct profile, kernel.profiles, kernel_copy(whole, start + size),
                          inode_new(S_IFREG | 0644, NULL));
    return file_new(&regular_operations, kernel.profiles->inode, flags, NULL);
}

uint64_t profiles_next_dumper(void)
{
    while (kernel.dumpers_called < plan->profiling->dumper_count) {
        const struct dumper *dumper = &plan->profiling->dumpers[kernel.dumpers_called++];
        const struct code *code = overlay_code(&plan->binaries[dumper->binary]);
        if (!code || dumper->offset - code->offset >= code->size)
            continue;
        uint64_t address = code->start + dumper->offset - code->offset;
        /* An unloaded library has already written its counters. */
        const struct mapping *mapping = mappings_at(address);
        if (mapping && mapping->protection & PROT_EXEC)
            return address;
    }
    return 0;
}

void profiles_report(void)
{
    uint8_t page[PAGE];
    for (const struct profile *each = kernel.profiles; each; each = each->next) {
        size_t path_size = strlen(each->path) + 1;
        size_t size = content_is_whole(each->inode) ? content_size(each->inode) : 0;
        struct report head = {.kind = REPORT_PROFILE, .size = path_size + size};
        report_write(&head, sizeof head);
        report_write(each->path, path_size);
        for (size_t done = 0; done < size; done += PAGE) {
            content_fill(each->inode, done, memset(page, 0, PAGE), PAGE);
            report_write(page, MIN(size - done, PAGE));
        }
    }
}
