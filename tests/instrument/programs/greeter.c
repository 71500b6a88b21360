/* Prints the greeting of its library, and where that was found. */
#include <dlfcn.h>
#include <stdio.h>

const char *greeting(int is_formal);

int main(void)
{
    Dl_info found;
    dladdr(greeting(0), &found);
    printf("%s\n%s\n", greeting(0), found.dli_fname);
}
