/* A library, whose constructor makes a call. */
#include <unistd.h>

__attribute__((constructor)) static void start(void)
{
    close(777);
}

const char *greeting(int is_formal)
{
    return is_formal ? "good day" : "hello";
}
