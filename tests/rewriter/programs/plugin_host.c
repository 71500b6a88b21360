/* As hosted.c, but it loads the subject from the library that argv[1] names. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    unsigned long (*subject)(const char *) = dlsym(dlopen(argv[1], RTLD_NOW), "subject");
    printf("%016lx", subject(argv[argc - 1]));
    return 0;
}
