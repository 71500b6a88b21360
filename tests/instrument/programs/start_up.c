/* What libc and the loader tell a program that has just started. */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int count, char **arguments)
{
    printf("errno %d, dlerror %d\n", errno, dlerror() != NULL);
    printf("named %d, %d arguments\n", program_invocation_name == arguments[0], count);
    printf("LC_ALL %s, next descriptor %d\n", getenv("LC_ALL"), dup(0));
}
