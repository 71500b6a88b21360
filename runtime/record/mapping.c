/* Mapped code is recorded by name and mapped data by content. */
#include "record/mapping.h"

#include <elf.h>
#include <sys/stat.h>
#include <sys/shm.h>

#include "base/sys.h"
#include "load/memory.h"
#include "load/overlay.h"
#include "record/log.h"
#include "record/notes.h"
#include "record/pages.h"
#include "record/segments.h"
#include "record/watch.h"

/* A program that maps an ELF file as data sets neither MAP_DENYWRITE nor PROT_EXEC. A deleted file
 * cannot be found again, so it counts as data too. */
static bool maps_object(const struct call *call, char path[PATH_LIMIT])
{
    int protection = call->args[2], flags = call->args[3], fd = call->args[4];
    char magic[SELFMAG];
    struct stat status;
    return !(flags & MAP_ANONYMOUS) && (flags & MAP_TYPE) == MAP_PRIVATE &&
           (flags & MAP_DENYWRITE || protection & PROT_EXEC) &&
           sys(pread64, fd, magic, SELFMAG, 0) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG) &&
           !sys(fstat, fd, &status) && status.st_nlink && descriptor_path(fd, path);
}

#define DEVICE_ZERO 0x105

/* 0 for a device's memory. */
static uint64_t add_segment(const struct call *call)
{
    struct stat status;
    int fd = call->args[4];
    if (call->args[3] & MAP_ANONYMOUS)
        return segment_add_anonymous();
    if (sys(fstat, fd, &status))
        return 0;
    if (S_ISREG(status.st_mode))
        return segment_add_file((uint64_t)watch_identity(&status),
                                sys(fcntl, fd, F_GETFL) & O_RDWR);
    return S_ISCHR(status.st_mode) && status.st_rdev == DEVICE_ZERO ? segment_add_anonymous() : 0;
}

long record_mmap(const struct call *call, bool from_loader)
{
    int protection = call->args[2], flags = call->args[3], fd = call->args[4];
    char path[PATH_LIMIT];
    bool is_object = maps_object(call, path);
    /* The loader reserves the space first for an object that needs a large alignment. */
    bool reserves_object = from_loader && protection == PROT_NONE;
    long start = memory_place(call->args[0], call->args[1], flags, is_object || reserves_object);
    if (is_error(start))
        return start;
    struct mapping mapping =
        mapping_of(start, start + call->args[1], protection, memory_kind(flags));
    if (is_object)
        return overlay_map(overlay_binary(path), mapping, flags, fd, call->args[5]);
    struct stat status;
    if (!(flags & MAP_ANONYMOUS) && !sys(fstat, fd, &status) && S_ISREG(status.st_mode))
        mapping.file = watch_identity(&status);
    if (mapping.kind == MAPPING_SHARED)
        mapping.segment = add_segment(call);
    mapping.origin = mapping.segment ? start - (mapping.file ? call->args[5] : 0) : 0;
    return memory_map(mapping, flags, fd, call->args[5]);
}

void note_mmap(const struct call *call)
{
    int fd = call->args[4];
    uint64_t offset = call->args[5];
    char path[PATH_LIMIT];
    struct stat status;
    const struct mapping *mapping = mappings_at(call->result);
    if (mapping->segment)
        log_event((struct event){.kind = EVENT_SEGMENT,
                                 .args = {[SEGMENT_SIZE] = call->args[1],
                                          [SEGMENT_IDENTITY] = (uint64_t)mapping->file,
                                          [SEGMENT_IS_READ_ONLY] =
                                              mapping->file && !(sys(fcntl, fd, F_GETFL) & O_RDWR),
                                          [SEGMENT_NUMBER] = mapping->segment,
                                          [SEGMENT_ORIGIN] = mapping->origin}},
                  NULL, 0);
    if (call->args[3] & MAP_ANONYMOUS)
        return;
    if (maps_object(call, path)) {
        log_event((struct event){.kind = EVENT_BINARY},
                  &(struct bytes){(uint8_t *)path, strlen(path) + 1}, 1);
        return;
    }
    if (sys(fstat, fd, &status))
        return;
    if ((uint64_t)status.st_size > offset)
        note_content(fd, offset, MIN(ROUND_UP(call->args[1], PAGE), status.st_size - offset));
}

void note_mremap(const struct call *call)
{
    uint64_t start = call->result;
    for (uint64_t offset = ROUND_UP(call->args[1], PAGE);
         mappings_at(start)->kind != MAPPING_ANONYMOUS && offset < call->args[2]; offset += PAGE)
        page_log(start + offset);
}

/* The pages of a private mapping go back to what the file holds, which replay has to be told. */
void note_madvise(const struct call *call)
{
    if ((int)call->args[2] != MADV_DONTNEED)
        return;
    FOR_EACH_MAPPING(piece, call->args[0], call->args[0] + ROUND_UP(call->args[1], PAGE)) {
        if (piece.kind != MAPPING_FILE || piece.binary || !(piece.protection & PROT_WRITE))
            continue;
        sys(madvise, piece.start, piece.end - piece.start, MADV_DONTNEED);
        for (uint64_t page = piece.start; page < piece.end; page += PAGE)
            page_log(page);
    }
}

static long segment_size(int id)
{
    struct shmid_ds status = {0};
    return sys(shmctl, id, IPC_STAT, &status) ?: (long)ROUND_UP(status.shm_segsz, PAGE);
}

long record_shmat(const struct call *call)
{
    long size = segment_size(call->args[0]);
    long start = is_error(size) ? size : memory_place_segment(call, size);
    if (!is_error(start))
        start = sys(shmat, call->args[0], start, call->args[2] | SHM_REMAP);
    if (is_error(start))
        return start;
    struct mapping mapping = memory_segment(call, start, size);
    mapping.segment = segment_add_file(hash_step(SYS_shmat, (uint32_t)call->args[0]),
                                       !(call->args[2] & SHM_RDONLY));
    mapping.origin = start;
    mappings_set(mapping);
    return start;
}

void note_shmat(const struct call *call)
{
    uint64_t size = segment_size(call->args[0]);
    log_event((struct event){.kind = EVENT_SEGMENT,
                             .args = {[SEGMENT_SIZE] = size,
                                      [SEGMENT_NUMBER] = mappings_at(call->result)->segment,
                                      [SEGMENT_ORIGIN] = call->result}},
              NULL, 0);
    for (uint64_t offset = 0; offset < size; offset += PAGE)
        if (!page_is_blank(call->result + offset))
            page_log(call->result + offset);
    watch_add(call->result, size);
}
