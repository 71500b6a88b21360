/* Hands its input to a child through a pipe. Usage: children fork|exec RUNS. With RUNS above 0, it
 * does so in that many forks of itself, as a fork server would. */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int consume(void)
{
    char text[256];
    return read(0, text, sizeof text) > 0 && *text == '#';
}

static int hand_over(char **argv, const char *text, long size)
{
    int ends[2];
    if (pipe(ends))
        return 1;
    if (!fork()) {
        dup2(ends[0], 0), close(ends[1]);
        if (!strcmp(argv[1], "exec"))
            execl(argv[0], argv[0], NULL);
        _exit(consume());
    }
    size = write(ends[1], text, size), close(ends[1]);
    return wait(NULL) < 0 || size < 0;
}

int main(int argc, char **argv)
{
    char text[256];
    if (argc < 3)
        return consume();
    long size = read(0, text, sizeof text);
    for (int runs = atoi(argv[2]); runs--; wait(NULL))
        if (!fork())
            _exit(hand_over(argv, text, size));
    return hand_over(argv, text, size);
}
