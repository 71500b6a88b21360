/* Requests to runtime/guest/mutator/host.c. */
#include "fuzz/mutators/custom.h"

#include <linux/futex.h>

#include "base/arena.h"
#include "base/plan.h"
#include "base/sys.h"
#include "include/layout/mutator.h"

static volatile struct exchange *exchange;

void custom_start_job(uint32_t number)
{
    if (plan->mutator_fd)
        exchange = arena_file(EXCHANGE_SIZE, plan->mutator_fd, (uint64_t)number * EXCHANGE_SIZE);
}

static void await_reply(void)
{
    for (uint32_t replies; (replies = exchange->replies) != exchange->requests;) {
        sys(futex, &exchange->requests, FUTEX_WAKE, 1);
        sys(futex, &exchange->replies, FUTEX_WAIT, replies, NULL);
    }
}

bool custom_offers(uint32_t tasks)
{
    return exchange && exchange->offered & tasks;
}

void custom_mutate(struct mutation *m, uint32_t tasks)
{
    if (!custom_offers(tasks))
        return;
    uint8_t *data = (uint8_t *)(exchange + 1);
    /* An earlier executor may have died before its reply came. */
    await_reply();
    exchange->wanted = tasks & exchange->offered, exchange->limit = m->limit;
    memcpy(data, m->data, exchange->size = m->size);
    memcpy(data + EXCHANGE_BYTES, m->donor.data,
           exchange->donor_size = MIN(m->donor.size, EXCHANGE_BYTES));
    __atomic_add_fetch(&exchange->requests, 1, __ATOMIC_SEQ_CST);
    await_reply();
    memcpy(m->data, data, m->size = MIN(exchange->size, m->limit));
}
