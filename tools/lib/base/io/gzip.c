#include "base/io/gzip.h"

#ifdef HAVE_PROTOBUF_C

#define ZLIB_CONST
#include <zlib.h>

enum {
    GZIP_WINDOW_BITS = MAX_WBITS + 16, /* adding 16 asks zlib for gzip's header */
    GZIP_MEMORY_LEVEL = 8,
};

int gzip_write(const void *bytes, uint32_t size, FILE *stream, struct error *error)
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
        return error_set(error, 0, "cannot compress it: %s", zError(status));
    return 0;
}

#endif
