/* The .gcda files that a run has written, and the gcov functions that write the remaining ones. */
#include "model/fs/profiles.h"

#include "base/plan.h"
#include "base/report.h"
#include "include/layout/probes.h"
#include "load/overlay.h"
#include "model/answer.h"
#include "model/fs/names.h"

#define SUFFIX ".gcda"

struct profile {
    struct profile *next;
    const char *path;
    struct object *file;
};

static struct {
    struct profile *opened;
    uint32_t dumpers_called;
} profiles PROGRAM_STATE;

struct object *profiles_open(const struct call *call, int path_index, int flags)
{
    if (!plan->profiling || model.following || (flags & O_ACCMODE) != O_RDWR)
        return NULL;
    struct path path;
    names_resolve(call, path_index, &path);
    if (path.size < strlen(SUFFIX) || strcmp(path.text + path.size - strlen(SUFFIX), SUFFIX))
        return NULL;
    struct profile *profile = model_allocate(sizeof *profile);
    *profile =
        (struct profile){profiles.opened, names_copy(&path), object_new(NODE_FILE, S_IFREG | 0644)};
    profiles.opened = profile;
    return profile->file;
}

uint64_t profiles_next_dumper(void)
{
    while (profiles.dumpers_called < plan->profiling->dumper_count) {
        const struct dumper *dumper = &plan->profiling->dumpers[profiles.dumpers_called++];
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
    for (const struct profile *each = profiles.opened; each; each = each->next) {
        size_t path_size = strlen(each->path) + 1;
        size_t size = each->file->file.is_lost ? 0 : each->file->size;
        struct report head = {.kind = REPORT_PROFILE, .size = path_size + size};
        report_write(&head, sizeof head);
        report_write(each->path, path_size);
        report_write(each->file->data, size);
    }
}
