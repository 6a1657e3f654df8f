#include "base/io/gzip.h"

#define ZLIB_CONST
#include <errno.h>
#include <string.h>
#include <zlib.h>

#include "base/memory.h"

enum {
    GZIP_WINDOW_BITS = MAX_WBITS + 16, /* adding 16 asks zlib for gzip's header */
    GZIP_MEMORY_LEVEL = 8,
};

struct gunzip {
    z_stream zlib;
    FILE *stream;
    const char *name;
    bool in_member; /* files that were joined with cat have several */
    size_t input_size;
    Bytef input[];
};

struct gunzip *gunzip_new(FILE *stream, const char *name, const void *start, size_t start_size,
                          struct error *error)
{
    struct gunzip *gunzip = xcalloc(1, sizeof *gunzip + start_size);
    gunzip->stream = stream;
    gunzip->name = name;
    gunzip->zlib.next_in = memcpy(gunzip->input, start, start_size);
    gunzip->input_size = gunzip->zlib.avail_in = (uInt)start_size;
    if (inflateInit2(&gunzip->zlib, GZIP_WINDOW_BITS) == Z_OK)
        return gunzip;
    free(gunzip);
    error_set(error, 0, "cannot unpack %s: zlib did not start", name);
    return NULL;
}

int gunzip_read(struct gunzip *gunzip, void *buffer, size_t *size, struct error *error)
{
    z_stream *zlib = &gunzip->zlib;
    zlib->next_out = buffer;
    zlib->avail_out = (uInt)*size;
    while (zlib->avail_out) {
        if (!zlib->avail_in) {
            zlib->next_in = gunzip->input;
            zlib->avail_in = (uInt)fread(gunzip->input, 1, gunzip->input_size, gunzip->stream);
        }
        if (!zlib->avail_in && !gunzip->in_member)
            break;
        int status = inflate(zlib, Z_NO_FLUSH);
        gunzip->in_member = status != Z_STREAM_END;
        if (status == Z_STREAM_END)
            inflateReset(zlib);
        else if (status != Z_OK)
            return error_set(error, 0, "cannot unpack %s: %s. `zcat` gives what can be saved of it",
                             gunzip->name, zlib->msg ? zlib->msg : "it is cut short");
    }
    *size -= zlib->avail_out;
    return 0;
}

void gunzip_free(struct gunzip *gunzip)
{
    if (gunzip)
        inflateEnd(&gunzip->zlib);
    free(gunzip);
}

bool gzip_has_magic(const void *bytes, size_t size)
{
    return size >= 2 && memcmp(bytes, "\x1f\x8b", 2) == 0;
}

int gunzip_all(const void *bytes, size_t size, size_t limit, struct text *plain,
               struct error *error)
{
    char chunk[1 << 16];
    size_t first = size < sizeof chunk ? size : sizeof chunk, filled = sizeof chunk;
    FILE *stream = fmemopen((void *)bytes, size, "r");
    if (!stream)
        return error_errno(error, "cannot unpack it");
    struct gunzip *gunzip = gunzip_new(stream, "it", chunk, fread(chunk, 1, first, stream), error);
    int result = gunzip ? 0 : -1;
    while (result == 0 && filled == sizeof chunk) {
        result = gunzip_read(gunzip, chunk, &filled, error);
        text_add_bytes(plain, chunk, filled);
        if (result == 0 && plain->length > limit)
            result = error_set(error, EFBIG, "unpacked, it exceeds the limit of %s",
                               bytes_text(limit).text);
    }
    gunzip_free(gunzip);
    fclose(stream);
    return result;
}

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
