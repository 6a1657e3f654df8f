/* Packs the message of pprof_message.c, and compresses it on its way to the stream. */
#include "profile/pprof.h"

#ifdef HAVE_PROTOBUF_C

#define ZLIB_CONST
#include <zlib.h>

#include "profile/pprof_message.h"

enum {
    GZIP_WINDOW_BITS = MAX_WBITS + 16, /* adding 16 asks zlib for gzip's header */
    GZIP_MEMORY_LEVEL = 8,
};

static int write_gzip(const uint8_t *bytes, uInt size, FILE *stream, struct error *error)
{
    z_stream zip = {.next_in = bytes, .avail_in = size};
    int status = deflateInit2(&zip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL,
                              Z_DEFAULT_STRATEGY);
    while (status == Z_OK) {
        uint8_t chunk[1 << 14];
        zip.next_out = chunk;
        zip.avail_out = sizeof chunk;
        status = deflate(&zip, Z_FINISH);
        fwrite(chunk, 1, sizeof chunk - zip.avail_out, stream);
    }
    deflateEnd(&zip);
    if (status != Z_STREAM_END)
        return error_set(error, 0, "cannot compress the pprof file: %s", zError(status));
    return 0;
}

static int write_message(const Pprof__Profile *root, FILE *stream, struct error *error)
{
    size_t size = pprof__profile__get_packed_size(root);
    if (size > INT32_MAX)
        return error_set(error, 0, "the profile exceeds pprof's limit of 2 GiB; write .folded");
    uint8_t *bytes = xmalloc(size);
    pprof__profile__pack(root, bytes);
    int result = write_gzip(bytes, (uInt)size, stream, error);
    free(bytes);
    return result;
}

int pprof_available(UNUSED struct error *error)
{
    return 0;
}

int pprof_write(const struct profile *profile, FILE *stream, struct error *error)
{
    struct pprof_message message;
    pprof_message_build(&message, profile);
    int result = write_message(&message.root, stream, error);
    pprof_message_free(&message);
    return result;
}

#else

int pprof_available(struct error *error)
{
    return error_set(error, 0,
                     "this cst was built without pprof files: install libprotobuf-c-dev, "
                     "protobuf-c-compiler and zlib1g-dev (`make setup`), and run `make` again");
}

int pprof_write(UNUSED const struct profile *profile, UNUSED FILE *stream, struct error *error)
{
    return pprof_available(error);
}

#endif
