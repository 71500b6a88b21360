/* Files, names and listings agree with each other. */
#include "runtime/model/check.h"

#include <dirent.h>

int main(void)
{
    char text[16] = "";
    struct stat status;
    read_input();
    CHECK(!mkdir("made", 0700) && mkdir("made", 0700) < 0 && errno == EEXIST);
    int fd = open("made/file", O_RDWR | O_CREAT | O_EXCL, 0600);
    CHECK(write(fd, "abcdef", 6) == 6 && lseek(fd, 2, SEEK_SET) == 2 && read(fd, text, 9) == 4);
    CHECK(!strcmp(text, "cdef") && !ftruncate(fd, 3) && !fstat(fd, &status) && status.st_size == 3);
    CHECK(!rename("made/file", "made/moved") && !symlink("moved", "made/link"));
    CHECK(access("made/file", F_OK) < 0 && !stat("made/link", &status) && status.st_size == 3);
    CHECK(open("made/moved/below", O_RDONLY) < 0 && errno == ENOTDIR);
    CHECK(*(char *)mmap(NULL, 3, PROT_READ, MAP_PRIVATE, fd, 0) == 'a');
    CHECK(rmdir("made") < 0 && errno == ENOTEMPTY);
    int entries = 0;
    for (DIR *listing = opendir("made"); readdir(listing);)
        entries++;
    CHECK(entries == 4 && !unlink("made/link") && !unlink("made/moved") && !rmdir("made"));
    SAY("%ld\n", status.st_mtim.tv_nsec);
}
