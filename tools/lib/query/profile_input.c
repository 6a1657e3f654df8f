#include "query/profile_input.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/io/file.h"
#include "base/io/gzip.h"
#include "base/io/text_file.h"
#include "profile/formats/pprof_read.h"
#include "query/perf_input.h"
#include "recorder/perf_data/file.h"
#include "stacks/symbols/demangle.h"

enum {
    SNIFFED_BYTES = 4096
};

static int read_rest(FILE *stream, struct text *content, struct error *error)
{
    char chunk[1 << 16];
    size_t size, limit = READ_LIMITS_OF_FILES.bytes;
    struct stat status;
    bool too_large = fstat(fileno(stream), &status) == 0 && status.st_size > (off_t)limit;
    while (!too_large && (size = fread(chunk, 1, sizeof chunk, stream)) > 0) {
        text_add_bytes(content, chunk, size);
        too_large = content->length > limit;
    }
    int result = ferror(stream) ? error_errno(error, "cannot read it") : 0;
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

/* Before pprof had its present format, each profiler that wrote for it had one of its own. */
static const char *legacy_format(const struct text *content)
{
    static const char *const first_lines[][2] = {
        {"heap profile: *@ heap/*", "Go's legacy heap profile"},
        {"heap profile: *@ *", "gperftools' heap profile"},
        {"* profile: total [0-9]*", "Go's legacy profile of goroutines or threads"},
        {"--- @(mutex|contention):", "Go's legacy contention profile"},
        {"--- heapz [0-9]* ---", "Java's legacy heap profile"},
        {"--- contentionz *---", "a legacy contention profile, of Java or gperftools"},
        {"--- threadz *---", "gperftools' thread profile"},
    };
    /* Words of 4 or 8 bytes: 0, the 3 words that follow in the header, and 1 for Java or else 0. */
    for (size_t word = 4; word <= 8 && content->length >= 5 * word; word *= 2) {
        uint64_t header[3] = {0};
        for (size_t i = 0; i < ARRAY_LENGTH(header); i++)
            memcpy(&header[i], content->bytes + i * word, word);
        if (header[0] == 0 && header[1] == 3 && header[2] <= 1)
            return header[2] ? "Java's legacy CPU profile"
                             : "the legacy CPU profile of gperftools or Go";
    }
    const char *start = text_string(content);
    while (*(start += strspn(start, " \t\r\n")) == '#')
        start += strcspn(start, "\n");
    char line[256];
    snprintf(line, sizeof line, "%.*s", (int)strcspn(start, "\r\n"), start);
    for (size_t i = 0; i < ARRAY_LENGTH(first_lines) && !strchr(line, ';'); i++)
        if (fnmatch(first_lines[i][0], line, FNM_EXTMATCH) == 0)
            return first_lines[i][1];
    return NULL;
}

/* Older profilers leave the names that they do not know, such as Rust's newer ones, mangled. */
static void demangle_frames(struct stack_table *table, frame_id first)
{
    VECTOR(struct source_line) renamed = {0};
    for (frame_id frame = first; frame < intern_count(&table->frames); frame++) {
        size_t count;
        const struct source_line *lines = stack_table_lines(table, frame, &count);
        bool changed = false;
        renamed.count = 0;
        for (size_t i = 0; i < count; i++) {
            struct source_line line = lines[i];
            const char *name = stack_table_string(table, line.function);
            char *readable = is_mangled(name) ? demangle(name) : NULL;
            if (readable && !is_mangled(readable))
                line.function = stack_table_add_string(table, readable);
            changed |= line.function != lines[i].function;
            vector_push(&renamed, line);
            free(readable);
        }
        if (changed)
            stack_table_name_frame(table, frame, renamed.items, count);
    }
    vector_free(&renamed);
}

static struct profile *read_unpacked_perf_data(struct text *content, const char *metric,
                                               struct stack_table *table, struct notes *notes,
                                               struct error *error)
{
    FILE *stream = fmemopen(content->bytes, content->length, "r");
    if (!stream)
        out_of_memory();
    fseek(stream, PERF_DATA_MAGIC_SIZE, SEEK_SET);
    struct profile *profile = perf_input_read(stream, content->bytes, metric, table, notes, error);
    fclose(stream);
    return profile;
}

static struct profile *read_content(struct text *content, enum weight_unit unit, const char *metric,
                                    struct stack_table *table, struct notes *notes,
                                    struct error *error)
{
    if (decompress(content, error) < 0)
        return NULL;
    if (perf_data_has_magic(content->bytes, content->length)) /* it was gzipped */
        return read_unpacked_perf_data(content, metric, table, notes, error);
    const char *legacy = legacy_format(content);
    if (legacy) {
        error_set(error, 0,
                  "it is %s. Convert it first: `pprof -proto PROGRAM FILE > profile.pb.gz`, or the "
                  "same with `go tool pprof`. PROGRAM may be left out if the file has names",
                  legacy);
        return NULL;
    }
    if (!is_binary(content))
        return read_folded(content, unit, metric, table, notes, error);
    return pprof_read(content->bytes, content->length, metric, READ_LIMITS_OF_FILES, table, notes,
                      error);
}

/* perf.data can be far larger than memory, so it is read as it is used. */
static struct profile *read_stream(FILE *stream, enum weight_unit unit, const char *metric,
                                   struct stack_table *table, struct notes *notes,
                                   struct error *error)
{
    char magic[PERF_DATA_MAGIC_SIZE];
    size_t size = fread(magic, 1, sizeof magic, stream);
    if (perf_data_has_magic(magic, size))
        return perf_input_read(stream, magic, metric, table, notes, error);
    struct text content = {0};
    text_add_bytes(&content, magic, size);
    struct profile *profile = read_rest(stream, &content, error) == 0
                                  ? read_content(&content, unit, metric, table, notes, error)
                                  : NULL;
    text_free(&content);
    return profile;
}

struct profile *profile_input_read(const char *path, enum weight_unit unit, const char *metric,
                                   struct stack_table *table, struct notes *notes,
                                   struct error *error)
{
    frame_id first = intern_count(&table->frames);
    FILE *stream = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");
    if (!stream)
        error_errno(error, "cannot open it");
    char buffer[128 << 10]; /* stdio's own holds half of one of perf's samples */
    if (stream && stream != stdin)
        setvbuf(stream, buffer, _IOFBF, sizeof buffer);
    struct profile *profile =
        stream ? read_stream(stream, unit, metric, table, notes, error) : NULL;
    if (stream && stream != stdin)
        fclose(stream);
    if (profile) {
        demangle_frames(table, first);
        profile->title = stack_table_keep(table, strcmp(path, "-") == 0 ? "standard input"
                                                                        : path_basename(path));
        return profile;
    }
    struct error cause = *error;
    error_set(error, cause.code, "%s: %s", path, cause.message);
    error->kind = cause.kind;
    return NULL;
}
