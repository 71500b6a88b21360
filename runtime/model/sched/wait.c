/* Noting what the current thread waits for. */
#include "model/sched/wait.h"

void wait_for_message(const struct message *message)
{
    current_task->wait.message = earlier(current_task->wait.message, message);
}

void wait_for_timer(uint64_t time)
{
    current_task->wait.timer = sooner(current_task->wait.timer, time);
}

long wait_until(uint64_t time)
{
    if (time <= kernel.now)
        return 0;
    current_task->wait.deadline = time == FOREVER ? 0 : time;
    return BLOCKED;
}

long wait_at_most(uint64_t duration)
{
    if (!duration)
        wait_not();
    if (current_task->wait.deadline)
        return wait_until(current_task->wait.deadline);
    return wait_until(duration > FOREVER - kernel.now ? FOREVER : kernel.now + duration);
}

void wait_not(void)
{
    if (++kernel.stalls >= STALL_LIMIT && kernel.on_stall)
        kernel.on_stall();
}
