/* Packs the message of pprof_message.c, and compresses it on its way to the stream. */
#include "profile/formats/pprof.h"

#include "base/io/gzip.h"
#include "profile/formats/pprof_message.h"

static int write_message(const Pprof__Profile *root, FILE *stream, struct error *error)
{
    size_t size = pprof__profile__get_packed_size(root);
    if (size > INT32_MAX)
        return error_set(error, 0, "the profile exceeds pprof's limit of 2 GiB; write .folded");
    uint8_t *bytes = xmalloc(size);
    pprof__profile__pack(root, bytes);
    int result = gzip_write(bytes, (uint32_t)size, stream, error);
    free(bytes);
    return result;
}

int pprof_write(const struct profile *profile, FILE *stream, struct error *error)
{
    struct pprof_message message;
    pprof_message_build(&message, profile);
    int result = write_message(&message.root, stream, error);
    pprof_message_free(&message);
    return result;
}
