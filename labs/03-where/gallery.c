/* lab-gallery: the program of lab 3's exercise. It puts a batch of photographs through four jobs.
 *
 *     lab-gallery [PHOTOGRAPHS]
 *
 * Profile it before you read it. The work is a stand-in, with a fixed cost for each pixel.
 */
#include "labkit/workload.h"

enum {
    SMALLEST_PIXELS = 100000,
    LARGEST_PIXELS = 450000,
    TILES = 12,
    PREVIEW_SIZES = 3
};

static uint64_t photo_pixels;

KEEP_APART static void copy_pixels(uint64_t pixels)
{
    WORK(pixels);
}

KEEP_APART static void copy_tiles(void)
{
    for (int tile = 0; tile < TILES; tile++)
        copy_pixels(photo_pixels / TILES);
}

KEEP_APART static void decode(void)
{
    WORK(photo_pixels / 2);
}

KEEP_APART static void import_photo(void)
{
    decode();
    copy_pixels(photo_pixels / 4);
}

KEEP_APART static void crop(void)
{
    copy_pixels(photo_pixels - photo_pixels / 16);
}

KEEP_APART static void rotate(void)
{
    copy_tiles();
}

KEEP_APART static void save_undo(void)
{
    copy_pixels(photo_pixels);
}

KEEP_APART static void sharpen(void)
{
    save_undo();
    WORK(photo_pixels / 8);
}

KEEP_APART static void retouch_photo(void)
{
    save_undo();
    crop();
    rotate();
    sharpen();
}

KEEP_APART static void scale(uint64_t pixels)
{
    WORK(2 * pixels);
}

KEEP_APART static void smooth(uint64_t pixels)
{
    WORK(pixels);
}

KEEP_APART static void make_previews(void)
{
    for (int size = 0; size < PREVIEW_SIZES; size++) {
        copy_pixels(photo_pixels / 2);
        scale(photo_pixels >> size);
        smooth(photo_pixels >> size);
    }
}

KEEP_APART static void encode(void)
{
    WORK(photo_pixels / 2);
}

KEEP_APART static void export_photo(void)
{
    copy_pixels(photo_pixels / 4);
    encode();
}

int main(int argc, char **argv)
{
    if (argc > 2) {
        fprintf(stderr, "usage: lab-gallery [PHOTOGRAPHS]   (default: 200)\n");
        return 2;
    }
    unsigned seed = 1;
    for (long left = argc > 1 ? (long)number_argument(argv[1]) : 200; left > 0; left--) {
        /* Sizes vary, so that the loop cannot keep step with a sampler. */
        photo_pixels =
            SMALLEST_PIXELS + (uint64_t)rand_r(&seed) % (LARGEST_PIXELS - SMALLEST_PIXELS);
        import_photo();
        retouch_photo();
        make_previews();
        export_photo();
    }
    return 0;
}
