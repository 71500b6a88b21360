/* Runs a command with a word of its input. Usage: commands HOW [safe] */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void quote(char *to, const char *word)
{
    for (*to++ = '\''; *word; word++)
        to = *word == '\'' ? stpcpy(to, "'\\''") : (*to = *word, to + 1);
    strcpy(to, "'");
}

static __attribute__((noinline)) int greet(const char *how, const char *word, int is_safe)
{
    char command[512], quoted[300];
    quote(quoted, word);
    if (!strcmp(how, "program")) {
        if (is_safe && strcmp(word, "true") && strcmp(word, "false"))
            return 1;
        return fork() ? wait(NULL) < 0 : (execlp(word, word, NULL), _exit(1), 0);
    }
    const char *format = is_safe || !strcmp(how, "bare") ? "echo hello %s"
                         : !strcmp(how, "single")        ? "echo hello '%s'"
                                                         : "echo hello \"%s\"";
    snprintf(command, sizeof command, format, is_safe ? quoted : word);
    return (strcmp(how, "double") ? system(command) : pclose(popen(command, "w"))) != 0;
}

int main(int argc, char **argv)
{
    char line[64];
    while (fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = 0;
        if (!strncmp(line, "greet ", 6))
            greet(argv[1], line + 6, argc > 2);
        /* A shell escape, as editors have, is meant to run anything. */
        if (*line == '!' && system(line + 1))
            puts("it has failed");
    }
}
