#include "query/profile_input.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/io/file.h"
#include "base/io/gzip.h"
#include "base/io/text_file.h"
#include "profile/formats/pprof_read.h"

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
    struct stat status;
    bool too_large = fstat(fileno(stream), &status) == 0 && status.st_size > (off_t)limit;
    while (!too_large && (size = fread(chunk, 1, sizeof chunk, stream)) > 0) {
        text_add_bytes(content, chunk, size);
        too_large = content->length > limit;
    }
    int result = ferror(stream) ? error_errno(error, "cannot read it") : 0;
    if (stream != stdin)
        fclose(stream);
    if (too_large)
        return error_set(error, EFBIG, "it exceeds the limit of %s", bytes_text(limit).text);
    return result;
}

static int decompress(struct text *content, struct error *error)
{
    if (!gzip_has_magic(content->bytes, content->length))
        return 0;
    struct text plain = {0};
    int result =
        gunzip_all(content->bytes, content->length, READ_LIMITS_OF_FILES.bytes, &plain, error);
    text_free(content);
    *content = plain;
    return result;
}

/* A pprof file's field tags and small numbers are control characters, which text does not have. */
static bool is_binary(const struct text *content)
{
    if (has_prefix(text_string(content), "\xff\xfe") ||
        has_prefix(text_string(content), "\xfe\xff"))
        return false; /* UTF-16 */
    for (size_t i = 0; i < content->length && i < SNIFFED_BYTES; i++)
        if (content->bytes[i] && (unsigned char)content->bytes[i] < '\t')
            return true;
    return false;
}

static int to_utf8(struct text *content, struct error *error)
{
    if (!content->length)
        return 0;
    FILE *stream = fmemopen(content->bytes, content->length, "r");
    if (!stream)
        return error_errno(error, "cannot read it");
    struct text_file file;
    struct text plain = {0};
    int result = text_file_open(&file, stream, "it", error);
    while (result >= 0 && (result = text_file_next(&file, error)) > 0) {
        text_add_bytes(&plain, file.at, (size_t)(file.end - file.at));
        text_add_char(&plain, '\n');
    }
    text_file_close(&file);
    fclose(stream);
    text_free(content);
    *content = plain;
    return result;
}

static bool is_unnamed(const struct profile *profile)
{
    return strcmp(profile->event, "samples") == 0 || strcmp(profile->event, UNKNOWN_WEIGHT) == 0;
}

static bool holds_metric(const struct profile *profile, const char *metric)
{
    static const char *const synonyms[][2] = {
        {"wait", "off-cpu"}, {"memory", "touched"}, {"network", "transferred"}};
    if (strcmp(metric, "cpu") == 0)
        return !profile->elapsed && !profile->weight_is_bytes;
    for (size_t i = 0; i < ARRAY_LENGTH(synonyms); i++)
        if (strcmp(metric, synonyms[i][0]) == 0 && strcmp(profile->event, synonyms[i][1]) == 0)
            return true;
    return !is_unnamed(profile) && strcmp(metric, profile->event) == 0;
}

static struct profile *read_folded(struct text *content, enum weight_unit unit, const char *metric,
                                   struct stack_table *table, struct notes *notes,
                                   struct error *error)
{
    if (to_utf8(content, error) < 0)
        return NULL;
    struct profile *profile = folded_read(text_string(content), content->length, unit,
                                          READ_LIMITS_OF_FILES, table, notes, error);
    if (!profile || !metric || unit != UNIT_NOT_GIVEN || holds_metric(profile, metric))
        return profile;
    if (is_unnamed(profile))
        error_usage(error,
                    "folded stacks hold one metric and do not name it, so '%s' cannot be picked. "
                    "Say what their numbers are with --unit",
                    metric);
    else
        error_usage(error, "it has no metric '%s', only %s", metric, profile->event);
    profile_free(profile);
    return NULL;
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
    if (decompress(content, error) < 0)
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
        profile->title = stack_table_keep(table, strcmp(path, "-") == 0 ? "standard input"
                                                                        : path_basename(path));
        return profile;
    }
    struct error cause = *error;
    error_set(error, cause.code, "%s: %s", path, cause.message);
    error->kind = cause.kind;
    return NULL;
}
