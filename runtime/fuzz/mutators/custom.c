/* Requests to guest/mutator/host.c or guest/libfuzzer/mutating.c. */
#include "fuzz/mutators/custom.h"

#include <linux/futex.h>

#include "base/arena.h"
#include "base/plan.h"
#include "base/sys.h"
#include "fuzz/mutators/havoc.h"
#include "fuzz/tuning.h"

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

static bool replace_first(struct mutation *m, struct bytes old, struct bytes new)
{
    for (uint32_t at = 0; new.size && at + old.size <= m->size; at++)
        if (!memcmp(m->data + at, old.data, old.size))
            return resize(m, at, old.size, new.size) && memcpy(m->data + at, new.data, new.size);
    return false;
}

/* Meanwhile it does what the mutator asks for. */
static void await_result(const struct mutation *m, struct bytes old, struct bytes new)
{
    for (await_reply(); exchange->asks_for_havoc; await_reply()) {
        uint32_t limit = MAX(MIN(exchange->limit, EXCHANGE_BYTES), 1);
        struct mutation own = {
            (uint8_t *)(exchange + 1), MIN(exchange->size, limit), limit, m->donor, m->random, 0};
        if (!random_one_in(m->random, FULL_GROWTH_ODDS))
            own.limit = MIN(limit, own.size + own.size / 8 + USUAL_GROWTH);
        if (!replace_first(&own, old, new))
            mutate(&own);
        exchange->size = own.size, exchange->asks_for_havoc = false;
        __atomic_add_fetch(&exchange->requests, 1, __ATOMIC_SEQ_CST);
    }
}

bool custom_offers(uint32_t tasks)
{
    return exchange && exchange->offered & tasks;
}

static void request(struct mutation *m, uint32_t tasks, struct bytes old, struct bytes new)
{
    if (!custom_offers(tasks))
        return;
    uint8_t *data = (uint8_t *)(exchange + 1);
    /* An earlier executor may have died before its reply came. */
    await_result(m, old, new);
    exchange->wanted = tasks & exchange->offered, exchange->limit = m->limit;
    memcpy(data, m->data, exchange->size = m->size);
    memcpy(data + EXCHANGE_BYTES, m->donor.data,
           exchange->donor_size = MIN(m->donor.size, EXCHANGE_BYTES));
    __atomic_add_fetch(&exchange->requests, 1, __ATOMIC_SEQ_CST);
    await_result(m, old, new);
    memcpy(m->data, data, m->size = MIN(exchange->size, m->limit));
}

void custom_mutate(struct mutation *m, uint32_t tasks)
{
    request(m, tasks, (struct bytes){0}, (struct bytes){0});
}

void custom_replace(struct mutation *m, struct bytes old, struct bytes new)
{
    request(m, MUTATOR_FUZZ, old, new);
}
