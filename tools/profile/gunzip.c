#include "profile/gunzip.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "base/memory.h"
#include "profile/pprof.h"

bool gzip_has_magic(const void *bytes, size_t size)
{
    return size >= 2 && memcmp(bytes, "\x1f\x8b", 2) == 0;
}

#ifdef HAVE_PROTOBUF_C

#define ZLIB_CONST
#include <zlib.h>

int gunzip(const void *bytes, size_t size, size_t limit, struct text *plain, struct error *error)
{
    if (size > UINT_MAX)
        return error_set(error, EFBIG, "it is too large to decompress");
    z_stream zip = {.next_in = bytes, .avail_in = (uInt)size};
    int status = inflateInit2(&zip, MAX_WBITS + 16); /* adding 16 asks for gzip's header */
    while (status == Z_OK && plain->length <= limit) {
        uint8_t chunk[1 << 16];
        zip.next_out = chunk;
        zip.avail_out = sizeof chunk;
        status = inflate(&zip, Z_NO_FLUSH);
        text_add_bytes(plain, chunk, sizeof chunk - zip.avail_out);
        if (status == Z_STREAM_END && gzip_has_magic(zip.next_in, zip.avail_in))
            status = inflateReset(&zip); /* `cat a.gz b.gz` is a gzip file too */
    }
    inflateEnd(&zip);
    if (plain->length > limit)
        return error_set(error, EFBIG, "decompressed, it exceeds the limit of %s",
                         bytes_text(limit).text);
    if (status != Z_STREAM_END)
        return error_set(error, 0, "its compressed data is %s",
                         status == Z_BUF_ERROR ? "cut short" : "damaged");
    return 0;
}

#else

int gunzip(UNUSED const void *bytes, UNUSED size_t size, UNUSED size_t limit,
           UNUSED struct text *plain, struct error *error)
{
    return pprof_available(error);
}

#endif
