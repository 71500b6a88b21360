/* Prints the file whose name is on stdin, and aborts if it cannot be read. */
#include <fcntl.h>

#include "runtime/model/check.h"

int main(void)
{
    char name[64] = "", content[64];
    CHECK(read(0, name, sizeof name - 1) > 0);
    long size = read(open(name, O_RDONLY), content, sizeof content);
    CHECK(size >= 0);
    return write(1, content, size) != size;
}
