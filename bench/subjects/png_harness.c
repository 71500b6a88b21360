/* A libFuzzer harness that decodes a PNG image row by row. */
#include <png.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* So that no tool spends its time on a few huge images. */
#define SIDE_LIMIT 128
#define CHUNK_LIMIT (1 << 16)

struct source {
    const uint8_t *data;
    size_t left;
};

static void read_bytes(png_structp png, png_bytep to, size_t size)
{
    struct source *source = png_get_io_ptr(png);
    if (size > source->left)
        png_error(png, "the image is cut short");
    memcpy(to, source->data, size);
    source->data += size;
    source->left -= size;
}

static void on_error(png_structp png, png_const_charp text)
{
    (void)text;
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, png_const_charp text)
{
    (void)png, (void)text;
}

static png_voidp allocate(png_structp png, png_alloc_size_t size)
{
    (void)png;
    return size > CHUNK_LIMIT ? NULL : malloc(size);
}

static void decode(png_structp png, png_infop info)
{
    png_byte row[8 * SIDE_LIMIT];
    png_read_info(png, info);
    png_set_expand(png);
    png_set_gray_to_rgb(png);
    png_set_scale_16(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    for (size_t left = passes * png_get_image_height(png, info); left; left--)
        png_read_row(png, row, NULL);
    png_read_end(png, info);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct source source = {data, size};
    png_structp png = png_create_read_struct_2(PNG_LIBPNG_VER_STRING, NULL, on_error, on_warning,
                                               NULL, allocate, NULL);
    png_infop info = png_create_info_struct(png);
    png_set_read_fn(png, &source, read_bytes);
    png_set_user_limits(png, SIDE_LIMIT, SIDE_LIMIT);
#ifndef CHECKS_SUMS
    /* Most fuzzers get nowhere if they have to guess checksums. */
    png_set_crc_action(png, PNG_CRC_QUIET_USE, PNG_CRC_QUIET_USE);
#ifdef PNG_IGNORE_ADLER32
    png_set_option(png, PNG_IGNORE_ADLER32, PNG_OPTION_ON);
#endif
#endif
    if (!setjmp(png_jmpbuf(png)))
        decode(png, info);
    png_destroy_read_struct(&png, &info, NULL);
    return 0;
}
