/* /proc/self/exe, AT_EXECFN and argv[0] name the program, and its environment has nothing added. */
#include "runtime/model/check.h"

#include <sys/auxv.h>
#include <sys/prctl.h>

int main(int argc, char **argv, char **environment)
{
    char path[4096] = "", name[16];
    struct stat by_link, by_name;
    read_input();
    CHECK(argc == 1 && readlink("/proc/self/exe", path, sizeof path) > 0);
    CHECK(!strcmp(path, argv[0]) && !strcmp((char *)getauxval(AT_EXECFN), argv[0]));
    CHECK(!fstat(open("/proc/self/exe", O_RDONLY), &by_link) && !stat(argv[0], &by_name));
    CHECK(by_link.st_ino == by_name.st_ino);
    CHECK(!prctl(PR_GET_NAME, name) && !strcmp(name, "own_name"));
    unsigned long pair[2] = {0};
    for (int fd = open("/proc/self/auxv", O_RDONLY); pair[0] != AT_ENTRY;)
        CHECK(read(fd, pair, sizeof pair) == sizeof pair);
    CHECK(pair[1] == getauxval(AT_ENTRY));
    for (; *environment; environment++)
        CHECK(strncmp(*environment, "ENVFUZZ_PLAN", 12) &&
              strncmp(*environment, "ENVFUZZ_HAND", 12));
    SAY("%s\n", path);
}
