/* Uses a file that its input names, in the folder pages. Usage: paths HOW [safe] */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void remove_climbs(char *name)
{
    for (char *at = name; (at = strstr(at, "../"));)
        memmove(at, at + 3, strlen(at + 3) + 1);
}

static int is_inside(const char *path)
{
    char real[PATH_MAX], folder[PATH_MAX];
    return realpath(path, real) && realpath("pages", folder) &&
           !strncmp(real, strcat(folder, "/"), strlen(folder));
}

static __attribute__((noinline)) void serve(const char *how, char *name, int is_safe)
{
    char path[256];
    if (!strcmp(how, "filtered"))
        remove_climbs(name);
    snprintf(path, sizeof path, strcmp(how, "suffix") ? "pages/%s" : "pages/%s.txt", name);
    if (is_safe && (strcmp(how, "create") ? !is_inside(path) : *name == '/' || strstr(name, "..")))
        return;
    int fd = strcmp(how, "create") ? open(path, O_RDONLY)
                                   : openat(open("pages", O_PATH), name, O_CREAT | O_WRONLY, 0600);
    puts(fd < 0 ? "no" : "yes");
}

int main(int argc, char **argv)
{
    char line[128];
    while (fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = 0;
        if (!strncmp(line, "get ", 4))
            serve(argv[1], line + 4, argc > 2);
        /* With no folder before it, a typed path is meant to lead anywhere. */
        if (*line == '<')
            puts(open(line + 1, O_RDONLY) < 0 ? "no" : "yes");
    }
}
