/* A parent that hands its input to another process. argv[1] says how. */
#include <assert.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static char line[64];

static void read_line(int fd)
{
    if (read(fd, line, sizeof line - 1) <= 0)
        exit(0);
}

static int parse(const char *text)
{
    if (text[0] == 'B' && text[1] == 'U' && !strncmp(text + 2, "G!", 2))
        *(volatile int *)0 = 1;
    return 0;
}

/* The parent lets only lower-case letters through, and answers are their capitals. */
static int shout(int fd)
{
    for (char c; read(fd, &c, 1) == 1; write(fd, &(char){c - 'a' + 'A'}, 1))
        assert(c >= 'a' && c <= 'z');
    return 0;
}

static void ask(int fd)
{
    for (char *c = line, answer; *c; c++)
        if (*c >= 'a' && *c <= 'z' && write(fd, c, 1) == 1 && read(fd, &answer, 1) == 1)
            assert(answer == *c - 'a' + 'A');
}

/* Returns the parent's end of what is the helper's standard input. */
static int start_helper(char *how, const char *program)
{
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    if (fork())
        return close(ends[1]), ends[0];
    close(ends[0]), dup2(ends[1], 0);
    execl(program, program, how, NULL);
    _exit(1);
}

int main(int argc, char **argv)
{
    const char *how = argv[1], *helper = argv[argc - 1];
    int ends[2];
    if (!strcmp(how, "parse")) {
        return argc > 2 ? parse(argv[2]) : (read_line(0), parse(line));
    } else if (!strcmp(how, "shout")) {
        return shout(0);
    } else if (!strcmp(how, "copy")) {
        read_line(0), write(1, line, strlen(line));
    } else if (!strcmp(how, "early-fork") || !strcmp(how, "late-fork")) {
        if (*how == 'l')
            read_line(0);
        pipe(ends);
        if (!fork())
            return close(ends[1]), read_line(ends[0]), parse(line);
        if (*how == 'e')
            read_line(0);
        write(ends[1], line, strlen(line)), close(ends[1]);
    } else if (!strcmp(how, "early-exec")) {
        int fd = start_helper("parse", helper);
        read_line(0), write(fd, line, strlen(line)), close(fd);
    } else if (!strcmp(how, "guarantee")) {
        int fd = start_helper("shout", helper);
        read_line(0), ask(fd), close(fd);
    } else if (read_line(0), *line != '&') {
        return 0;
    } else if (!strcmp(how, "new-fork")) {
        if (!fork())
            return parse(line + 1);
    } else if (!strcmp(how, "new-exec")) {
        execl(helper, helper, "parse", line + 1, NULL);
    } else if (!strcmp(how, "new-spawn")) {
        posix_spawn(NULL, helper, 0, 0, (char *[]){"helper", "parse", line + 1, NULL}, environ);
    } else if (!strcmp(how, "new-shell")) {
        setenv("LINE", line + 1, 1), setenv("HELPER", helper, 1);
        system("\"$HELPER\" parse \"$LINE\"");
    }
    wait(NULL);
}
