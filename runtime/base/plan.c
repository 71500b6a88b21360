/* Mapping the plan. */
#include "base/plan.h"

#include "base/sys.h"

long plan_map(int fd)
{
    uint64_t size = 0;
    long result = sys(pread64, fd, &size, sizeof size, offsetof(struct plan, size));
    if (!is_error(result))
        result = sys(mmap, PLAN_ADDRESS, size, PROT_READ, MAP_PRIVATE | MAP_FIXED_NOREPLACE, fd, 0);
    return is_error(result) ? result : 0;
}
