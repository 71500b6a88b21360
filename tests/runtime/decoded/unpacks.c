/* Planted fault in compressed data. It reads a gzip file, or from stdin a zlib stream in a frame
 * with its length and a CRC. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

static int *volatile nowhere;
static unsigned char text[1 << 20], frame[1 << 16];

static long read_frame(void)
{
    uint32_t size, crc;
    uLongf room = sizeof text - 1;
    if (!fread(&size, 4, 1, stdin) || (size = __builtin_bswap32(size)) > sizeof frame ||
        !fread(frame, size, 1, stdin) || !fread(&crc, 4, 1, stdin) || crc != crc32(0, frame, size))
        return -1;
    return uncompress(text, &room, frame, size) == Z_OK ? (long)room : -1;
}

static long read_gzip(const char *path)
{
    gzFile file = gzopen(path, "rb");
    long size = gzread(file, text, sizeof text - 1);
    return gzdirect(file) || gzclose(file) != Z_OK ? -1 : size;
}

int main(int count, char **arguments)
{
    long size = count > 1 ? read_gzip(arguments[1]) : read_frame();
    if (size < 0)
        return 1;
    for (char *line = strtok((char *)text, "\n"); line; line = strtok(NULL, "\n"))
        if (!strcmp(line, "mode=unguarded"))
            *nowhere = 1;
    return 0;
}
