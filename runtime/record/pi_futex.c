/* A thread that locks gives up its turn before the kernel has queued it. If the owner unlocked in
 * between, the thread would later take or mark the word unseen. So the next such call waits until
 * that thread sleeps. */
#include "record/pi_futex.h"

#include <fcntl.h>

#include "base/sys.h"
#include "base/text.h"
#include "record/tree.h"

static uint32_t *latest_waiter(void)
{
    static uint32_t own;
    return tree ? &tree->pi_waiter : &own;
}

static bool is_on_its_way(uint32_t thread)
{
    struct text path = {0};
    char stat[64];
    text_add(&path, "/proc/%u/stat", thread);
    long fd = sys(open, path.data, O_RDONLY | O_CLOEXEC);
    if (is_error(fd))
        return false;
    long end = sys(read, fd, stat, sizeof stat - 2);
    sys(close, fd);
    /* The state follows the name, which is in brackets and may hold some. */
    while (end > 0 && stat[end - 1] != ')')
        end--;
    return end > 0 && (stat[end + 1] == 'R' || stat[end + 1] == 'D');
}

void pi_futex_before(bool is_locking)
{
    uint32_t *latest = latest_waiter();
    for (uint32_t thread;
         (thread = __atomic_load_n(latest, __ATOMIC_SEQ_CST)) && is_on_its_way(thread);)
        sys(sched_yield);
    __atomic_store_n(latest, is_locking ? sys(gettid) : 0, __ATOMIC_SEQ_CST);
}

void pi_futex_after_locking(void)
{
    __sync_bool_compare_and_swap(latest_waiter(), sys(gettid), 0);
}
