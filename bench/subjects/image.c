/* Decodes the image on standard input with stb_image. */
#define STB_IMAGE_IMPLEMENTATION
#define STBI_MAX_DIMENSIONS 512
#define STBI_NO_STDIO
#include <stb/stb_image.h>
#include <stdio.h>

int main(void)
{
    static unsigned char data[1 << 16];
    int size = fread(data, 1, sizeof data, stdin), width, height, channels;
    if (stbi_load_from_memory(data, size, &width, &height, &channels, 4))
        printf("%d by %d, %d channels\n", width, height, channels);
    else
        puts(stbi_failure_reason());
    return 0;
}
