/* The calls for which a path matters. */
#include "model/detect/traversal.h"

#include "base/guest.h"
#include "model/kernel.h"
#include "model/proc/exit.h"

/* -1 unless the call opens a file. */
static long open_flags(const struct call *call)
{
    uint32_t flags = call->args[call->number == SYS_open ? 1 : 2];
    if (call->number == SYS_openat2)
        guest_copy(&flags, (void *)call->args[2], sizeof flags);
    return call->number == SYS_open || call->number == SYS_openat || call->number == SYS_openat2
               ? (long)flags
               : -1;
}

static bool is_among(long number, const short *list)
{
    while (*list && *list != number)
        list++;
    return *list;
}

bool traversal_creates(const struct call *call)
{
    static const short creating[] = {SYS_creat,
                                     SYS_mkdir,
                                     SYS_mkdirat,
                                     SYS_mknod,
                                     SYS_mknodat,
                                     SYS_symlink,
                                     SYS_symlinkat,
                                     SYS_link,
                                     SYS_linkat,
                                     SYS_rename,
                                     SYS_renameat,
                                     SYS_renameat2,
                                     0};
    return open_flags(call) >= 0 ? open_flags(call) & O_CREAT : is_among(call->number, creating);
}

bool traversal_is_sink(const struct call *call)
{
    static const short changing[] = {
        SYS_unlink,   SYS_unlinkat, SYS_rmdir,  SYS_truncate, SYS_chmod,
        SYS_fchmodat, SYS_chown,    SYS_lchown, SYS_fchownat, 0};
    if (open_flags(call) >= 0)
        return !(open_flags(call) & O_PATH);
    return traversal_creates(call) || is_among(call->number, changing);
}

void traversal_check(const struct call *call)
{
    kernel.has_met_canary = false;
    if (traversal_is_sink(call))
        model_detect(DETECTOR_TRAVERSAL, site_of_call());
}
