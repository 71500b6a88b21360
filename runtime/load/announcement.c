/* Remembering the heap checker's address, and setting the flags that the runtime gives it. */
#include "load/announcement.h"

#include "base/guest.h"
#include "base/plan.h"

static struct {
    struct checker *checker;
    bool has_diverged;
} announcement PROGRAM_STATE;

static void inform(void)
{
    struct checker *checker = announcement.checker;
    if (!checker || !announcement.has_diverged)
        return;
    guest_copy(&checker->is_swept, &(uint8_t){true}, 1);
    guest_copy(&checker->is_unread, &(uint8_t){plan->mode == MODE_FUZZ}, 1);
}

void announcement_hear(uint64_t address, uint64_t size)
{
    if (address < RUNTIME_START && size >= sizeof(struct checker))
        announcement.checker = (struct checker *)address;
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
