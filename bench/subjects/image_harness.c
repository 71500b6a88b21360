/* stb_image behind libFuzzer's interface, for small images only. */
#define STB_IMAGE_IMPLEMENTATION
#define STBI_MAX_DIMENSIONS 256
#include <stb/stb_image.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int width, height, channels;
    free(stbi_load_from_memory(data, size, &width, &height, &channels, 0));
    return 0;
}
