/* Reading clocks, and sleeping. */
#include "model/sched/clock.h"

#include <sys/times.h>

#include "model/answers.h"
#include "model/sched/tasks.h"
#include "model/sched/wait.h"

/* While a program spins on the clock, the time step doubles this often, up to about 16 ms. */
#define READS_PER_DOUBLING 16
#define MOST_DOUBLINGS 14
/* How much later than asked a real wait may have ended. */
#define WAKING_TIME MILLISECOND
#define TICK (SECOND / TICKS_PER_SECOND)
/* A negative clock id holds a pid or a thread id above three bits, of which this is one. */
#define PER_THREAD 4

enum base {
    BASE_REAL,
    BASE_MONOTONIC,
    BASE_RAW,
    BASE_BOOT,
    BASE_ATOMIC,
    BASE_CPU,
    BASE_NONE,
};

static enum base base_of(int clock)
{
    static const uint8_t bases[] = {BASE_REAL, BASE_MONOTONIC, BASE_CPU,       BASE_CPU,
                                    BASE_RAW,  BASE_REAL,      BASE_MONOTONIC, BASE_BOOT,
                                    BASE_REAL, BASE_BOOT,      BASE_NONE,      BASE_ATOMIC};
    return clock < 0 ? BASE_CPU : clock < (int)COUNT(bases) ? bases[clock] : BASE_NONE;
}

bool clock_is_cpu_time(int clock)
{
    return base_of(clock) == BASE_CPU;
}

/* NULL if it is not the clock of this process or of one of its threads. */
static uint64_t *cpu_time_of(int clock)
{
    uint32_t id = clock < 0 ? ~(clock >> 3) : 0;
    if (clock < 0 ? !(clock & PER_THREAD) : clock == CLOCK_PROCESS_CPUTIME_ID)
        return !id || id == current_process->pid ? &current_process->cpu_time : NULL;
    struct task *task = id ? task_find(id) : current_task;
    return task ? &task->cpu_time : NULL;
}

static void raise_to(uint64_t *time, uint64_t reading)
{
    if (time)
        *time = MAX(*time, reading);
    current_process->cpu_time = MAX(current_process->cpu_time, current_task->cpu_time);
}

void clock_calibrate(const struct event *event)
{
    bool is_fine = event->number == SYS_clock_gettime;
    int clock = is_fine ? (int)event->args[0] : CLOCK_REALTIME;
    struct bytes answer = event_part(event, is_fine || event->number == SYS_getrusage);
    const struct timespec *time = (const void *)answer.data;
    const struct rusage *usage = (const void *)answer.data;
    if (event->number == SYS_getrusage && answer.size == sizeof *usage) {
        uint64_t used = (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * SECOND +
                        (usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * MICROSECOND;
        raise_to((int)event->args[0] == RUSAGE_SELF ? &current_process->cpu_time : NULL, used);
    }
    if (answer.size != sizeof *time || base_of(clock) == BASE_NONE)
        return;
    uint64_t reading = time->tv_sec * SECOND + time->tv_nsec * (is_fine ? 1 : MICROSECOND);
    int64_t *offsets = kernel.clocks.offsets;
    if (clock_is_cpu_time(clock))
        raise_to(cpu_time_of(clock), reading);
    else
        offsets[base_of(clock)] = MAX(offsets[base_of(clock)], (int64_t)(reading - event->time));
}

void clock_start(void)
{
    for (int base = 0; base < BASE_CPU; base++)
        kernel.clocks.offsets[base] = base == BASE_MONOTONIC ? 0 : INT64_MIN;
    FOR_EACH_ANSWER(answer, SYS_clock_gettime)
        clock_calibrate(answer->event);
}

void clock_spend(uint64_t time)
{
    kernel.now += time;
    current_task->cpu_time += time;
    current_process->cpu_time += time;
}

/* Computing takes no time in the model. So that timers still expire where they did, the nth clock
 * reading after an input advances time by as much as the nth recorded reading did. */
static void catch_up_with_recording(void)
{
    const struct reading *reading = kernel.world->readings + kernel.next_reading;
    const struct reading *end = kernel.world->readings + kernel.world->reading_count;
    while (reading < end && reading->event < kernel.horizon)
        reading++;
    kernel.next_reading = reading - kernel.world->readings + (reading < end);
    if (reading < end && reading->time > kernel.now)
        clock_spend(MIN(reading->time - kernel.now, reading->busy + WAKING_TIME));
}

void clock_tick(const struct call *call)
{
    long number = call ? call->number : -1;
    bool was_noted =
        number == SYS_clock_gettime || number == SYS_gettimeofday || number == SYS_time;
    bool reads_clock = !call || was_noted || number == SYS_times || number == SYS_getrusage;
    if (was_noted)
        catch_up_with_recording();
    kernel.clocks.streak = reads_clock ? kernel.clocks.streak + 1 : 0;
    clock_spend(MICROSECOND << MIN(kernel.clocks.streak / READS_PER_DOUBLING, MOST_DOUBLINGS));
}

uint64_t clock_read(int clock)
{
    enum base base = base_of(clock);
    if (base < BASE_CPU)
        return kernel.now + kernel.clocks.offsets[base];
    if (base == BASE_NONE || !cpu_time_of(clock))
        kernel_fail(base == BASE_NONE || clock & PER_THREAD ? -EINVAL : INCONCLUSIVE);
    return *cpu_time_of(clock);
}

uint64_t clock_to_kernel(int clock, uint64_t time)
{
    uint64_t now = clock_read(clock);
    return time >= INT64_MAX ? FOREVER : time <= now ? kernel.now : kernel.now + (time - now);
}

uint64_t clock_from_timespec(struct timespec time)
{
    if (time.tv_sec < 0 || (uint64_t)time.tv_nsec >= SECOND)
        kernel_fail(-EINVAL);
    return (uint64_t)time.tv_sec >= INT64_MAX / SECOND ? FOREVER
                                                       : time.tv_sec * SECOND + time.tv_nsec;
}

uint64_t clock_from_timeval(struct timeval time)
{
    bool is_valid = (uint64_t)time.tv_usec < SECOND / MICROSECOND;
    return clock_from_timespec(
        (struct timespec){time.tv_sec, is_valid ? time.tv_usec * (long)MICROSECOND : -1});
}

uint64_t clock_fetch_timespec(const struct timespec *time)
{
    return time ? clock_from_timespec(FETCH(time)) : FOREVER;
}

struct timespec clock_to_timespec(uint64_t time)
{
    return (struct timespec){time / SECOND, time % SECOND};
}

struct timeval clock_to_timeval(uint64_t time)
{
    return (struct timeval){time / SECOND, time % SECOND / MICROSECOND};
}

SYSCALL(clock_gettime, int clock, struct timespec *time)
{
    STORE(time, clock_to_timespec(clock_read(clock)));
    return 0;
}

SYSCALL(clock_getres, int clock, struct timespec *resolution)
{
    bool is_coarse = clock == CLOCK_REALTIME_COARSE || clock == CLOCK_MONOTONIC_COARSE;
    struct timespec step = {0, is_coarse ? 4 * MILLISECOND : 1};
    clock_read(clock);
    answers_first_buffer(SYS_clock_getres, clock, 1, &step, sizeof step);
    STORE_IF_ASKED(resolution, step);
    return 0;
}

SYSCALL(gettimeofday, struct timeval *time, struct timezone *zone)
{
    STORE_IF_ASKED(time, clock_to_timeval(clock_read(CLOCK_REALTIME)));
    STORE_IF_ASKED(zone, (struct timezone){0});
    return 0;
}

SYSCALL(time, long *time)
{
    long now = clock_read(CLOCK_REALTIME) / SECOND;
    STORE_IF_ASKED(time, now);
    return now;
}

/* The latest recorded call of this kind before the program left the recording, or the survey's. */
static const struct event *latest_answer(long number, long first_argument)
{
    const struct event *latest = answers_first(number, first_argument);
    FOR_EACH_ANSWER(answer, number)
        if (answer->arrival <= kernel.horizon && !is_error(answer->event->result) &&
            (first_argument == -1 || (int)answer->event->args[0] == first_argument))
            latest = answer->event;
    return latest;
}

/* The system's share stays as it was recorded, and all later time is the program's own. */
static struct rusage usage_of(int who)
{
    struct rusage usage = {0};
    const struct event *recorded = latest_answer(SYS_getrusage, who);
    if (recorded && event_part(recorded, 1).size == sizeof usage)
        memcpy(&usage, event_part(recorded, 1).data, sizeof usage);
    if (who == RUSAGE_CHILDREN)
        return usage;
    uint64_t total = who == RUSAGE_SELF ? current_process->cpu_time : current_task->cpu_time;
    uint64_t system = MIN(clock_from_timeval(usage.ru_stime), total);
    usage.ru_stime = clock_to_timeval(system);
    usage.ru_utime = clock_to_timeval(total - system);
    return usage;
}

SYSCALL(getrusage, int who, struct rusage *usage)
{
    if (who < RUSAGE_CHILDREN || who > RUSAGE_THREAD)
        return -EINVAL;
    STORE(usage, usage_of(who));
    return 0;
}

SYSCALL(times, struct tms *times)
{
    struct rusage own = usage_of(RUSAGE_SELF), children = usage_of(RUSAGE_CHILDREN);
    STORE_IF_ASKED(times, (struct tms){clock_from_timeval(own.ru_utime) / TICK,
                                       clock_from_timeval(own.ru_stime) / TICK,
                                       clock_from_timeval(children.ru_utime) / TICK,
                                       clock_from_timeval(children.ru_stime) / TICK});
    const struct event *recorded = latest_answer(SYS_times, -1);
    if (!recorded)
        return kernel.now / TICK;
    return recorded->result + (kernel.now - MIN(kernel.now, recorded->time)) / TICK;
}

SYSCALL(clock_nanosleep, int clock, int flags, const struct timespec *request)
{
    clock_read(clock);
    if (clock == CLOCK_THREAD_CPUTIME_ID || clock == CLOCK_MONOTONIC_RAW ||
        clock == CLOCK_REALTIME_COARSE || clock == CLOCK_MONOTONIC_COARSE)
        return -EOPNOTSUPP;
    if (clock_is_cpu_time(clock))
        return INCONCLUSIVE;
    uint64_t time = clock_from_timespec(FETCH(request));
    if (flags & TIMER_ABSTIME)
        return wait_until(clock_to_kernel(clock, time));
    return time ? wait_at_most(time) : 0;
}

SYSCALL(nanosleep, const struct timespec *request)
{
    return answer_clock_nanosleep(CLOCK_MONOTONIC, 0, request);
}
