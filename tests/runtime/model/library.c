/* The library of library_user.c. */
#include "runtime/model/check.h"

long constructor_read;

__attribute__((constructor)) static void start(void)
{
    CHECK(read(open("/dev/urandom", O_RDONLY), &constructor_read, sizeof constructor_read) > 0);
}
