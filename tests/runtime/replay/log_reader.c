/* Fuzzes the runtime's readers of the log. Arguments: a plan, a log, and the number of rounds. Each
 * round damages one event, and if the check passes it, reads it as replay would. */
#include "runtime/model/check.h"

#include "base/plan.h"
#include "base/trace.h"
#include "fuzz/random.h"
#include "replay/validate.h"

static struct random generator = {1};

static void read_event(const struct event *event)
{
    struct text line = {0};
    FOR_EACH_PART(part, event)
        text_add_quoted(&line, part_bytes(part), false);
    if (event->kind == EVENT_CALL)
        trace_event(&line, event);
    if (event->kind == EVENT_START || event->kind == EVENT_BINARY)
        text_add(&line, "%s", event_part(event, 0).data);
}

/* The copy is exactly as large as the event, so AddressSanitizer sees any read beyond it. */
static int try_damaged(const struct event *event, size_t offset)
{
    size_t size = event->size - 8 * random_one_in(&generator, 16);
    uint8_t *copy = memcpy(malloc(size), event, size);
    for (uint32_t n = random_below(&generator, 3); n; n--) {
        uint32_t at = random_below(&generator, random_one_in(&generator, 2) ? size : MIN(size, 96));
        copy[at] =
            random_one_in(&generator, 2) ? random_below(&generator, 32) : random_next(&generator);
    }
    bool is_sound = !event_flaw((struct bytes){copy - offset, offset + size}, offset);
    if (is_sound && ((struct event *)copy)->kind != EVENT_UNFINISHED)
        read_event((struct event *)copy);
    free(copy);
    return is_sound;
}

int main(int argc, char **argv)
{
    struct stat status;
    long sound = 0, tried = 0;
    CHECK(argc == 4 && !plan_map(open(argv[1], O_RDONLY)) && !stat(argv[2], &status));
    const void *log = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, open(argv[2], 0), 0);
    while (tried < atol(argv[3]))
        for (const struct event *e = log; (void *)e < log + status.st_size;
             e = event_next(e), tried++)
            sound += try_damaged(e, (void *)e - log);
    printf("%ld %ld\n", sound, tried - sound);
}
