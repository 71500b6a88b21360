/* Reading clocks, and sleeping. */
#include "model/sched/clock.h"

#include <sys/time.h>

#include "model/recall.h"
#include "model/sched/wait.h"

/* While a program spins on the clock, the time step doubles this often, up to about 16 ms. */
#define READS_PER_DOUBLING 16
#define MOST_DOUBLINGS 14
/* How much later than asked a real wait may have ended. */
#define WAKING_TIME MILLISECOND

enum base {
    BASE_REAL,
    BASE_MONOTONIC,
    BASE_RAW,
    BASE_BOOT,
    BASE_ATOMIC,
    BASE_PROCESSOR,
    BASE_COUNT,
};

static struct {
    int64_t offsets[BASE_COUNT];
    uint32_t streak;
    uint32_t next_reading;
} clocks PROGRAM_STATE;

/* Negative if there is no such clock. */
static int base_of(int clock)
{
    static const int8_t bases[] = {
        BASE_REAL,      BASE_MONOTONIC, BASE_PROCESSOR, BASE_PROCESSOR, BASE_RAW, BASE_REAL,
        BASE_MONOTONIC, BASE_BOOT,      BASE_REAL,      BASE_BOOT,      -1,       BASE_ATOMIC};
    return clock < 0 ? BASE_PROCESSOR : clock < (int)COUNT(bases) ? bases[clock] : -1;
}

/* Sets the clock's offset so that no later reading is before this recorded one. */
static void calibrate(const struct event *event)
{
    int base = event->number == SYS_clock_gettime ? base_of(event->args[0]) : BASE_REAL;
    struct bytes answer = event_part(event, event->number == SYS_clock_gettime);
    struct timespec time;
    if (base < 0 || answer.size != sizeof time)
        return;
    memcpy(&time, answer.data, sizeof time);
    uint64_t fraction = time.tv_nsec * (event->number == SYS_gettimeofday ? MICROSECOND : 1);
    int64_t offset = time.tv_sec * SECOND + fraction - event->time;
    clocks.offsets[base] = MAX(clocks.offsets[base], offset);
}

void clock_start(void)
{
    for (int base = 0; base < BASE_COUNT; base++)
        clocks.offsets[base] = INT64_MIN;
    FOR_EACH_ANSWER(answer, SYS_clock_gettime)
        calibrate(answer->event);
    clocks.offsets[BASE_MONOTONIC] = MAX(clocks.offsets[BASE_MONOTONIC], 0);
}

static long follow_reading(const struct call *call)
{
    (void)call;
    clocks.next_reading++;
    calibrate(model.following);
    return 0;
}

/* Computing takes no time in the model. So that timers still expire where they did, the nth clock
 * reading after an input advances time by as much as the nth recorded reading did. */
static void catch_up_with_recording(void)
{
    const struct reading *reading = model.world->readings + clocks.next_reading;
    const struct reading *end = model.world->readings + model.world->reading_count;
    while (reading < end && reading->event < model.horizon)
        reading++;
    clocks.next_reading = reading - model.world->readings + (reading < end);
    if (reading < end && reading->time > model.now)
        model.now = MIN(reading->time, model.now + reading->busy + WAKING_TIME);
}

void clock_tick(const struct call *call)
{
    bool reads_clock = !call || call->number == SYS_clock_gettime ||
                       call->number == SYS_gettimeofday || call->number == SYS_time;
    if (call && reads_clock)
        catch_up_with_recording();
    clocks.streak = reads_clock ? clocks.streak + 1 : 0;
    model.now += MICROSECOND << MIN(clocks.streak / READS_PER_DOUBLING, MOST_DOUBLINGS);
}

static uint64_t read_clock(int clock)
{
    if (base_of(clock) < 0)
        model_fail(-EINVAL);
    return model.now + clocks.offsets[base_of(clock)];
}

uint64_t clock_to_model(int clock, uint64_t time)
{
    uint64_t now = read_clock(clock);
    return time >= INT64_MAX ? FOREVER : time <= now ? model.now : model.now + (time - now);
}

uint64_t clock_from_timespec(struct timespec time)
{
    if (time.tv_sec < 0 || (uint64_t)time.tv_nsec >= SECOND)
        model_fail(-EINVAL);
    return (uint64_t)time.tv_sec >= INT64_MAX / SECOND ? FOREVER
                                                       : time.tv_sec * SECOND + time.tv_nsec;
}

uint64_t clock_fetch_timespec(uint64_t address)
{
    struct timespec time;
    if (!address)
        return FOREVER;
    FETCH(time, address);
    return clock_from_timespec(time);
}

struct timespec clock_to_timespec(uint64_t time)
{
    return (struct timespec){time / SECOND, time % SECOND};
}

static long answer_clock_gettime(const struct call *call)
{
    struct timespec time = clock_to_timespec(read_clock(call->args[0]));
    STORE(call->args[1], time);
    return 0;
}

static long answer_clock_getres(const struct call *call)
{
    struct timespec resolution = {0, 1};
    long result = recall(call);
    if (result != UNANSWERABLE)
        return result;
    read_clock(call->args[0]);
    if (call->args[1])
        STORE(call->args[1], resolution);
    return 0;
}

static long answer_gettimeofday(const struct call *call)
{
    uint64_t now = read_clock(CLOCK_REALTIME);
    struct timeval time = {now / SECOND, now % SECOND / MICROSECOND};
    struct timezone zone = {0};
    if (call->args[0])
        STORE(call->args[0], time);
    if (call->args[1])
        STORE(call->args[1], zone);
    return 0;
}

static long answer_time(const struct call *call)
{
    long now = read_clock(CLOCK_REALTIME) / SECOND;
    if (call->args[0])
        STORE(call->args[0], now);
    return now;
}

static long answer_sleep(const struct call *call)
{
    const uint64_t *args = call->args + (call->number == SYS_clock_nanosleep ? 2 : 0);
    if (!args[0])
        return -EFAULT;
    uint64_t time = clock_fetch_timespec(args[0]);
    if (call->number == SYS_clock_nanosleep && call->args[1] & TIMER_ABSTIME)
        return wait_until(clock_to_model(call->args[0], time));
    return time ? wait_at_most(time) : 0;
}

const struct answerer clock_calls[] = {
    {SYS_clock_gettime, answer_clock_gettime, follow_reading},
    {SYS_gettimeofday, answer_gettimeofday, follow_reading},
    {SYS_clock_getres, answer_clock_getres, NULL},
    {SYS_time, answer_time, follow_reading},
    {SYS_nanosleep, answer_sleep, NULL},
    {SYS_clock_nanosleep, answer_sleep, NULL},
    {0},
};
