#include "query/profile_input.h"

#include <errno.h>
#include <iconv.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "profile/gunzip.h"
#include "profile/pprof_read.h"

enum {
    SNIFFED_BYTES = 4096
};

static int read_whole(const char *path, struct text *content, struct error *error)
{
    FILE *stream = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");
    if (!stream)
        return error_errno(error, "cannot open it");
    char chunk[1 << 16];
    size_t size, limit = READ_LIMITS_OF_FILES.bytes;
    while (content->length <= limit && (size = fread(chunk, 1, sizeof chunk, stream)) > 0)
        text_add_bytes(content, chunk, size);
    int result = ferror(stream) ? error_errno(error, "cannot read it") : 0;
    if (stream != stdin)
        fclose(stream);
    if (content->length > limit)
        return error_set(error, EFBIG, "it exceeds the limit of %s", bytes_text(limit).text);
    return result;
}

static int decompress(struct text *content, struct error *error)
{
    if (!gzip_has_magic(content->bytes, content->length))
        return 0;
    struct text plain = {0};
    int result = gunzip(content->bytes, content->length, READ_LIMITS_OF_FILES.bytes, &plain, error);
    text_free(content);
    *content = plain;
    return result;
}

static bool is_utf16(const struct text *content)
{
    return has_prefix(text_string(content), "\xff\xfe") ||
           has_prefix(text_string(content), "\xfe\xff");
}

static int to_utf8(struct text *content, struct error *error)
{
    if (!is_utf16(content))
        return 0;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    size_t left = content->length, room = 2 * left;
    char *in = content->bytes, *plain = xcalloc(room + 1, 1), *out = plain;
    int result = iconv(converter, &in, &left, &out, &room) == (size_t)-1
                     ? error_errno(error, "bad UTF-16")
                     : 0;
    iconv_close(converter);
    text_truncate(content, 0);
    text_add(content, plain);
    free(plain);
    return result;
}

/* A pprof file's field tags and small numbers are control characters, which text does not have. */
static bool is_binary(const struct text *content)
{
    for (size_t i = 0; i < content->length && i < SNIFFED_BYTES; i++)
        if ((unsigned char)content->bytes[i] < '\t')
            return true;
    return false;
}

static struct profile *read_folded(const struct text *content, enum weight_unit unit,
                                   const char *metric, struct stack_table *table,
                                   struct notes *notes, struct error *error)
{
    if (metric && strcmp(metric, "cpu") != 0 && unit == UNIT_NOT_GIVEN) {
        error_usage(error,
                    "folded stacks hold one metric and do not name it, so '%s' cannot be picked. "
                    "Say what their numbers are with --unit",
                    metric);
        return NULL;
    }
    size_t mark = has_prefix(text_string(content), "\xef\xbb\xbf") ? 3 : 0;
    return folded_read(text_string(content) + mark, content->length - mark, unit,
                       READ_LIMITS_OF_FILES, table, notes, error);
}

static struct profile *read_content(struct text *content, enum weight_unit unit, const char *metric,
                                    struct stack_table *table, struct notes *notes,
                                    struct error *error)
{
    if (has_prefix(text_string(content), "PERFILE2")) {
        error_set(error, 0,
                  "it is perf's own format. Fold it first: `perf script | "
                  "scripts/foldstacks.py --samples`");
        return NULL;
    }
    if (decompress(content, error) < 0 || to_utf8(content, error) < 0)
        return NULL;
    if (!is_binary(content))
        return read_folded(content, unit, metric, table, notes, error);
    return pprof_read(content->bytes, content->length, metric, READ_LIMITS_OF_FILES, table, notes,
                      error);
}

struct profile *profile_input_read(const char *path, enum weight_unit unit, const char *metric,
                                   struct stack_table *table, struct notes *notes,
                                   struct error *error)
{
    struct text content = {0};
    struct profile *profile = read_whole(path, &content, error) == 0
                                  ? read_content(&content, unit, metric, table, notes, error)
                                  : NULL;
    text_free(&content);
    if (profile) {
        profile->title =
            stack_table_string(table, stack_table_add_string(table, path_basename(path)));
        return profile;
    }
    struct error cause = *error;
    error_set(error, cause.code, "%s: %s", path, cause.message);
    error->kind = cause.kind;
    return NULL;
}
