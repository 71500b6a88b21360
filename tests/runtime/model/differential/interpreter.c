/* Reads steps from stdin, makes the call that each one names, and prints a line for each.
 * With any argument, it lists the calls instead: group, name and weight. */
#include "interpreter.h"

#include <ctype.h>

#define SHOWN_BYTES 24

struct step {
    uint64_t call : 8; /* its place in the list */
    uint64_t seed : 56;
};

static const struct {
    const char *name;
    const struct call *calls;
} groups[] = {{"descriptors", descriptor_calls}, {"names", name_calls},
              {"attributes", attribute_calls},   {"data", data_calls},
              {"mappings", mapping_calls},       {"sockets", socket_calls},
              {"events", event_calls},           {"signals", signal_calls}};

static uint64_t random_state;

int below(int limit)
{
    random_state = random_state * 6364136223846793005UL + 1442695040888963407UL;
    return (random_state >> 33) % limit;
}

bool one_in(int count)
{
    return below(count) == 0;
}

void add_flag(struct named *flags, int value, const char *name)
{
    bool is_first = !strcmp(flags->text, "0");
    sprintf(flags->text + (is_first ? 0 : strlen(flags->text)), "%s%s", is_first ? "" : "|", name);
    flags->value |= value;
}

int pick_size(void)
{
    return one_in(12) ? PICK(int, 0, PAGE - 1, PAGE, PAGE + 1, 2 * PAGE + 100) : 1 + below(24);
}

long pick_offset(void)
{
    return one_in(6) ? PICK(long, -1, 0, PAGE - 3, PAGE, 2 * PAGE + 5) : below(30);
}

void fill(char *data, int size)
{
    int first = below(26);
    for (int i = 0; i < size; i++)
        data[i] = 'a' + (first + i) % 26;
}

long show_result(long result)
{
    int error = errno;
    result < 0 ? printf(" = %s", strerrorname_np(error)) : printf(" = %ld", result);
    errno = error;
    return result;
}

void show_data(const char *data, long size)
{
    if (size <= 0)
        return;
    printf(" \"");
    for (long i = 0; i < size && i < SHOWN_BYTES; i++)
        printf(isalnum((unsigned char)data[i]) ? "%c" : "\\%o", (unsigned char)data[i]);
    printf("\"");
    if (size <= SHOWN_BYTES)
        return;
    unsigned hash = 0;
    for (long i = 0; i < size; i++)
        hash = hash * 33 + data[i] + 1;
    printf("... hash %08x", hash);
}

void show_path(const char *path)
{
    size_t length = strlen(scratch_path);
    bool is_inside = !strncmp(path, scratch_path, length);
    printf(" \"%s", is_inside ? "SCRATCH" : "");
    for (path += is_inside ? length : 0; *path; path++) {
        if (!isdigit(*path))
            putchar(*path);
        else if (!isdigit(path[1]))
            putchar('N');
    }
    printf("\"");
}

static size_t read_steps(struct step *steps)
{
    size_t size = 0;
    for (long got; (got = read(0, (char *)steps + size, STEP_LIMIT * sizeof *steps - size)) > 0;)
        size += got;
    return size / sizeof *steps;
}

int main(int argc, char **argv __attribute__((unused)))
{
    static struct step steps[STEP_LIMIT];
    static char line[2 * PATH_MAX];
    const struct call *calls[256];
    size_t call_count = 0;
    for (size_t i = 0; i < COUNT(groups); i++) {
        for (const struct call *call = groups[i].calls; call->make; call++) {
            calls[call_count++] = call;
            if (argc > 1)
                printf("%s %s %d\n", groups[i].name, call->name, call->weight);
        }
    }
    if (argc > 1)
        return 0;

    /* A run that ends early must have shown all the calls that it finished. */
    setvbuf(stdout, line, _IOLBF, sizeof line);
    for (int fd = FIRST_FD; fd < END_FD; fd++)
        close(fd);
    enter_scratch_folder();
    catch_faults();
    block_signals();
    size_t step_count = read_steps(steps);
    for (size_t i = 0; i < step_count; i++) {
        random_state = ~(uint64_t)steps[i].seed;
        make_room();
        random_state = steps[i].seed;
        calls[steps[i].call % call_count]->make();
        putchar('\n');
    }
}
