/* Mapped files of any size, mappings that grow, and writes that show through a mapping. */
#include "runtime/model/check.h"

int main(void)
{
    const long size = 3L << 30;
    int fd = open("large", O_RDWR | O_CREAT | O_TRUNC, 0600), pid = getpid();
    CHECK(!ftruncate(fd, size) && pwrite(fd, &pid, 4, size - 4096) == 4 &&
          pwrite(fd, &pid, 4, 8192) == 4);
    char *whole = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    CHECK(whole != MAP_FAILED && *(int *)(whole + size - 4096) == pid && !munmap(whole, size));
    char *shared = mmap(NULL, 4096, PROT_READ, MAP_SHARED, fd, 0);
    shared = mremap(shared, 4096, 3 * 4096, MREMAP_MAYMOVE);
    CHECK(shared != MAP_FAILED && *(int *)(shared + 8192) == pid);
    CHECK(pwrite(fd, "new", 4, 100) == 4 && !unlink("large"));
    SAY("%s %d\n", shared + 100, *(int *)(shared + 8192));
}
