/* Remembering the heap checker's address, and setting the flags that the runtime gives it. */
#include "load/announcement.h"

#include "base/guest.h"
#include "base/plan.h"

static struct {
    struct checker *checker;
    bool has_diverged, can_fill;
} announcement PROGRAM_STATE;

void announcement_fill(uint8_t byte)
{
    struct checker *checker = announcement.checker;
    if (checker && announcement.can_fill)
        guest_copy(&checker->fill, &byte, 1);
}

static void inform(void)
{
    struct checker *checker = announcement.checker;
    const struct filling *filling = plan->filling;
    if (checker && filling && announcement.can_fill &&
        (!filling->waits || announcement.has_diverged)) {
        announcement_fill(filling->byte);
        guest_copy(&checker->fills, &(uint8_t){true}, 1);
        guest_copy(&checker->filled_count, &filling->count, sizeof filling->count);
        guest_copy(&checker->last_block, &filling->last_block, sizeof filling->last_block);
    }
    if (!checker || !announcement.has_diverged)
        return;
    guest_copy(&checker->is_swept, &(uint8_t){true}, 1);
    guest_copy(&checker->is_unread, &(uint8_t){plan->mode == MODE_FUZZ}, 1);
}

void announcement_hear(uint64_t address, uint64_t size)
{
    if (address < RUNTIME_START && size > offsetof(struct checker, is_unread)) {
        announcement.checker = (struct checker *)address;
        announcement.can_fill = size >= sizeof(struct checker);
    }
    inform();
}

void announcement_forget(void)
{
    announcement.checker = NULL;
}

void announcement_diverge(void)
{
    announcement.has_diverged = true;
    inform();
}

struct checker *announced_checker(void)
{
    return announcement.checker;
}

uint32_t announced_signature(void)
{
    uint32_t signature = 0;
    if (announcement.checker)
        guest_copy(&signature, &announcement.checker->signature, sizeof signature);
    return signature;
}
