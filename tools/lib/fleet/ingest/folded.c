/* The two text formats of an upload. People send files with curl, so any encoding may come. */
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/io/gzip.h"
#include "base/io/text_file.h"
#include "fleet/ingest/parts.h"
#include "profile/formats/folded_read.h"

static const struct {
    const char *name;
    enum weight_unit unit;
} known_units[] = {
    {"samples", UNIT_SAMPLES},
    {"objects", UNIT_EVENTS},
    {"goroutines", UNIT_EVENTS},
    {"lock_samples", UNIT_EVENTS},
    {"count", UNIT_EVENTS},
    {"bytes", UNIT_BYTES},
    {"lock_nanoseconds", UNIT_NANOSECONDS},
    {"nanoseconds", UNIT_NANOSECONDS},
    {"microseconds", UNIT_MICROSECONDS},
};

static bool is_ascii(struct byte_span text)
{
    unsigned char bits = 0;
    for (size_t i = 0; i < text.size; i++)
        bits |= (unsigned char)text.bytes[i];
    return bits < 0x80 && !memchr(text.bytes, '\0', text.size);
}

/* As UTF-8, with `ending` after each line that is not blank. */
static int rewrite(struct byte_span text, const char *ending, struct text *plain,
                   struct error *error)
{
    if (gzip_has_magic(text.bytes, text.size)) /* text_file would unpack it, with no limit */
        return error_set(error, 0, "it is gzipped more than once");
    FILE *stream = fmemopen((void *)text.bytes, text.size, "r");
    if (!stream)
        return error_errno(error, "cannot read it");
    struct text_file file;
    int result = text_file_open(&file, stream, "it", error);
    while (result >= 0 && (result = text_file_next(&file, error)) > 0) {
        trim_spaces(&file.at, &file.end);
        text_add_bytes(plain, file.at, (size_t)(file.end - file.at));
        text_add(plain, file.at < file.end ? ending : "\n");
    }
    text_file_close(&file);
    fclose(stream);
    return result;
}

/* folded_read keeps a record of each line, which is many times the size of a short one. */
static int check_lines(struct byte_span text, size_t limit, struct error *error)
{
    size_t feeds = 0, returns = 0;
    for (size_t i = 0; text.size > limit && i < text.size; i++) {
        feeds += text.bytes[i] == '\n';
        returns += text.bytes[i] == '\r';
    }
    if (feeds > limit || returns > limit)
        return error_set(error, EFBIG, "it has more lines than the limit of %zu", limit);
    return 0;
}

struct profile *ingest_folded_read(struct byte_span text, bool counted, const char *units,
                                   struct read_limits limits, struct stack_table *table,
                                   struct error *error)
{
    size_t found = 0;
    while (found < ARRAY_LENGTH(known_units) && strcmp(known_units[found].name, units) != 0)
        found++;
    if (found == ARRAY_LENGTH(known_units)) {
        error_usage(error,
                    "units=%s is none of samples, nanoseconds, microseconds, bytes and count",
                    excerpt_of(units, strlen(units)).text);
        return NULL;
    }
    struct text plain = {0};
    int result = 0;
    if (text.size && (!counted || !is_ascii(text))) {
        result = rewrite(text, counted ? "\n" : " 1\n", &plain, error);
        text = (struct byte_span){text_string(&plain), plain.length};
    }
    struct notes notes = {0};
    struct profile *profile = NULL;
    if (result == 0 && check_lines(text, limits.calls, error) == 0)
        profile = folded_read(text.bytes, text.size, known_units[found].unit, limits, table, &notes,
                              error);
    if (!profile)
        error->kind = ERROR_FAILED; /* the fault is in the profile, not in the call */
    notes_free(&notes);
    text_free(&plain);
    return profile;
}
