/* Planted faults that need the input's structure. It prints its port, and serves one connection,
 * in which each read has to bring one whole request. Macros choose the format and the fault. */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int *volatile nowhere;
static const struct command {
    const char *name;
    long flags, padding[3];
} commands[] = {{"get", 0, {0}},    {"put", 0, {0}},        {"count", 0, {0}},
                {"expire", 0, {0}}, {"defragment", 1, {0}}, {"quit", 0, {0}}};

static unsigned hash(const char *text, size_t size)
{
    unsigned value = 0;
    while (size--)
        value = value * 2654435761U + *text++;
    return value % 251;
}

/* By hash alone, so that no comparison shows the name. */
static const struct command *look_up(const char *word, size_t size)
{
    static const struct command *table[251];
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
        table[hash(commands[i].name, strlen(commands[i].name))] = &commands[i];
    const struct command *found = table[hash(word, size)];
    unsigned differences = found ? size ^ strlen(found->name) : 1;
    for (size_t i = 0; i < size && !differences; i++)
        differences += abs(word[i] * 3 - found->name[i] * 3);
    return differences ? NULL : found;
}

/* Returns the number of words, of which it stores the first; 0 if the request is malformed. */
static int parse(char *request, long size, char **word, size_t *word_size)
{
    char *end = request + size;
    int count = 0;
#ifdef BINARY
    for (char *at = request; at != end; count++) {
        size_t length = end - at < 3 ? 999 : (size_t)(at[1] & 255) << 8 | (at[2] & 255);
        if (at[0] != 1 || length + 3 > (size_t)(end - at))
            return 0;
        if (!count)
            *word = at + 3, *word_size = length;
        at += 3 + length;
    }
#else
    char *at = request;
    long said = *at == '*' ? strtol(at + 1, &at, 10) : 0;
    for (; end - at > 2 && !strncmp(at, "\r\n$", 3); count++) {
        size_t length = strtoul(at + 3, &at, 10);
        if (length > 999 || length + 4 > (size_t)(end - at))
            return 0;
        if (!count)
            *word = at + 2, *word_size = length;
        at += 2 + length;
    }
    count *= count == said && end - at == 2;
#endif
    return count;
}

int main(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0), served = 0;
    if (bind(listener, (void *)&address, size) || listen(listener, 1) ||
        getsockname(listener, (void *)&address, &size))
        return 1;
    dprintf(1, "%d\n", ntohs(address.sin_port));
    int connection = accept(listener, NULL, NULL);
    static char request[1 << 16];
    for (long length; (length = read(connection, request, sizeof request - 1)) > 0;) {
        char *word = NULL;
        size_t word_size = 0;
        request[length] = 0;
        int count = parse(request, length, &word, &word_size);
        const struct command *command = count ? look_up(word, word_size) : NULL;
        served += command != NULL;
#ifdef THIRD_REQUEST
        if (served == 3)
#else
        if (command && command->flags && count == 4)
#endif
            *nowhere = 1;
        dprintf(connection, "OK\n");
    }
    return 0;
}
