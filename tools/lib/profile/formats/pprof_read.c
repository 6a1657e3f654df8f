#include "profile/formats/pprof_read.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/io/file.h"
#include "base/io/gzip.h"
#include "profile/formats/pprof_file.h"
#include "profile/formats/pprof_unpack.h"

enum {
    COMMENTS_MAX = 30,
    COMMENT_LENGTH_MAX = 1000,
    SAMPLE_TYPES_MAX = 16,
};

string_id pprof_string_id(struct pprof_file *file, int64_t index)
{
    if (index < 0 || (uint64_t)index >= file->root->n_strings) {
        file->damage = "it names a string that is not there";
        return 0;
    }
    string_id *known = vector_at(&file->strings, (size_t)index);
    if (*known)
        return *known;
    char *string = file->root->strings[index];
    if (file->limits.name && strlen(string) > file->limits.name)
        string[file->limits.name] = '\0';
    return *known = stack_table_add_string(file->profile->table, string);
}

const char *pprof_string(struct pprof_file *file, int64_t index)
{
    return stack_table_string(file->profile->table, pprof_string_id(file, index));
}

static int read_stack(struct pprof_file *file, const Pprof__Sample *sample, stack_id *stack,
                      struct error *error)
{
    struct stack_table *table = file->profile->table;
    size_t depth = 0, lines;
    for (size_t i = sample->n_location_ids; i--;) {
        const frame_id *frame = pprof_frame(file, sample->location_ids[i]);
        if (!frame) {
            file->damage = "a sample names a location that is not there";
            return 0;
        }
        stack_table_lines(table, *frame, &lines);
        if ((depth += lines ?: 1) > file->limits.depth)
            return error_set(error, EFBIG, "it has a stack deeper than the limit of %zu",
                             file->limits.depth);
        *stack = stack_table_push(table, *stack, *frame);
    }
    if ((file->calls += depth) > file->limits.calls)
        return error_set(error, EFBIG, "its stacks exceed the limit of %zu frames",
                         file->limits.calls);
    return 0;
}

static int read_labels(struct pprof_file *file, const Pprof__Sample *sample,
                       struct profile_row *row, struct error *error)
{
    if (sample->n_labels > file->limits.labels)
        return error_set(error, EFBIG, "a sample has more labels than the limit of %zu",
                         file->limits.labels);
    for (size_t i = 0; i < sample->n_labels; i++) {
        const Pprof__Label *label = sample->labels[i];
        const char *key = pprof_string(file, label->key);
        char number[24];
        if (!label->text)
            snprintf(number, sizeof number, "%" PRId64, label->number);
        const char *value = label->text ? pprof_string(file, label->text) : number;
        if (!label->text && !label->number && !label->number_unit)
            continue; /* an empty text and 0 look the same */
        if (!label->text && file->all)
            continue;
        if (strcmp(key, "thread") == 0)
            row->thread = stack_table_add_string(file->profile->table, value);
        else
            row->labels = labels_with(file->profile->table, row->labels, key, value);
    }
    return 0;
}

static int read_sample(struct pprof_file *file, const Pprof__Sample *sample, struct error *error)
{
    struct profile *profile = file->profile;
    if (sample->n_values != file->root->n_sample_types) {
        file->damage = "a sample does not have one value for each sample type";
        return 0;
    }
    int64_t value = sample->values[file->weight_index];
    int64_t count = file->count_index < 0 ? 0 : sample->values[file->count_index];
    if (value < 0 || count < 0)
        return error_set(error, 0,
                         "it has negative values, as a difference of two profiles does. Give both "
                         "profiles to `cst diff`");
    if ((uint64_t)value > (INT64_MAX - profile->total.weight) / file->scale ||
        (uint64_t)count > INT64_MAX - profile->total.samples)
        return error_set(error, 0, "its values add up to too much");
    struct profile_row row = {
        .amount = {.samples = (uint64_t)count, .weight = (uint64_t)value * file->scale}};
    if (file->count_index < 0 && profile->period)
        row.amount.samples = row.amount.weight / profile->period;
    if (!value)
        return 0;
    if (read_stack(file, sample, &row.stack, error) < 0 ||
        read_labels(file, sample, &row, error) < 0)
        return -1;
    profile_add_amount(profile, row, 0, 0);
    return 0;
}

/* 0 unless it is there, and is a number above 0. */
static double number_after(const char *comment, const char *key)
{
    const char *found = strstr(comment, key);
    double number = found ? strtod(found + strlen(key), NULL) : 0;
    return isfinite(number) && number > 0 ? number : 0;
}

/* What makes the intervals wider than the rows alone would. */
static void read_precision(struct profile *profile, const char *comment)
{
    profile_spread_unsampled(profile, number_after(comment, " unsampled="));
    double samples = number_after(comment, " effective_samples=");
    if (samples >= 1 && samples < profile_effective_samples(profile))
        profile_set_effective_samples(profile, samples);
}

/* cst writes a headline, then its losses, then its notes. Other tools write what they like. */
static void read_comments(struct pprof_file *file, struct notes *notes)
{
    const Pprof__Profile *root = file->root;
    struct profile *profile = file->profile;
    const char *losses = root->n_comments >= 2 ? pprof_string(file, root->comments[1]) : "";
    bool is_ours = has_prefix(losses, "lost=") && strstr(losses, " truncated=") &&
                   strstr(losses, " throttled=");
    if (is_ours) {
        read_precision(profile, losses);
        uint64_t *const fields[] = {&profile->lost, &profile->truncated, &profile->throttled};
        for (size_t i = 0; i < ARRAY_LENGTH(fields) && (losses = strchr(losses, '=')); i++)
            *fields[i] = strtoull(++losses, NULL, 10) & INT64_MAX;
    }
    struct text line = {0};
    for (size_t i = is_ours ? 2 : 0; i < root->n_comments && i < COMMENTS_MAX; i++) {
        const char *comment = pprof_string(file, root->comments[i]);
        text_truncate(&line, 0);
        text_add_printable(&line, comment, strnlen(comment, COMMENT_LENGTH_MAX));
        if (line.length)
            notes_add(notes, "%s%s", is_ours ? "" : "The pprof file says: ", line.bytes);
    }
    text_free(&line);
}

static int read_samples(struct pprof_file *file, struct notes *notes, struct error *error)
{
    const Pprof__Profile *root = file->root;
    file->profile->source = "pprof";
    file->profile->start_wall_ns = root->time_ns > 0 ? (uint64_t)root->time_ns : 0;
    file->profile->end_ns = root->duration_ns > 0 ? (uint64_t)root->duration_ns : 0;
    for (size_t i = 0; i < root->n_samples && !file->damage; i++)
        if (read_sample(file, root->samples[i], error) < 0)
            return -1;
    read_comments(file, notes);
    return file->damage ? error_set(error, 0, "it is a damaged pprof file: %s", file->damage) : 0;
}

static int read_every_type(struct pprof_file *file, struct notes *notes, struct error *error)
{
    size_t count = file->root->n_sample_types;
    if (count > SAMPLE_TYPES_MAX)
        return error_set(error, EFBIG, "it has more sample types than the limit of %d",
                         SAMPLE_TYPES_MAX);
    struct profile *first = file->profile;
    int result = 0;
    for (size_t i = 0; i < count && result == 0; i++) {
        file->profile = profile_new(first->table);
        pprof_use_type(file, i);
        if (count > 1 && file->count_index == (ptrdiff_t)i) {
            profile_free(file->profile);
            continue;
        }
        vector_push(&file->all->profiles, file->profile);
        result = read_samples(file, notes, error);
    }
    file->profile = first;
    return result;
}

static int read_message(struct pprof_file *file, const char *metric, struct notes *notes,
                        struct error *error)
{
    if (pprof_choose_type(file, metric, notes, error) < 0)
        return -1;
    pprof_read_locations(file, notes);
    return file->all ? read_every_type(file, notes, error) : read_samples(file, notes, error);
}

static int read_plain(struct pprof_file *file, const void *bytes, size_t size, const char *metric,
                      struct notes *notes, struct error *error)
{
    if (size > file->limits.bytes)
        return error_set(error, EFBIG, "it exceeds the limit of %s",
                         bytes_text(file->limits.bytes).text);
    struct pprof_arena arena = {.left = file->limits.memory};
    int result;
    if ((file->root = pprof_unpack(&arena, bytes, size)))
        result = read_message(file, metric, notes, error);
    else if (arena.exceeded)
        result = error_set(error, EFBIG, "decoded, it exceeds the limit of %s",
                           bytes_text(file->limits.memory).text);
    else
        result = error_set(error, 0, "it is no pprof profile, or one that is damaged or cut short");
    pprof_arena_free(&arena);
    return result;
}

static int read_file(struct pprof_file *file, const void *bytes, size_t size, const char *metric,
                     struct notes *notes, struct error *error)
{
    struct text plain = {0};
    int result;
    if (!gzip_has_magic(bytes, size))
        result = read_plain(file, bytes, size, metric, notes, error);
    else if ((result = gunzip_all(bytes, size, file->limits.bytes, &plain, error)) == 0)
        result = read_plain(file, text_string(&plain), plain.length, metric, notes, error);
    text_free(&plain);
    vector_free(&file->strings);
    idmap_free(&file->frames, NULL);
    free(file->frame_ids);
    return result;
}

struct profile *pprof_read(const void *bytes, size_t size, const char *metric,
                           struct read_limits limits, struct stack_table *table,
                           struct notes *notes, struct error *error)
{
    struct pprof_file file = {.profile = profile_new(table), .limits = limits};
    if (read_file(&file, bytes, size, metric, notes, error) == 0)
        return file.profile;
    profile_free(file.profile);
    return NULL;
}

int pprof_read_all(const void *bytes, size_t size, struct read_limits limits,
                   struct stack_table *table, struct profile_list *list, struct error *error)
{
    struct pprof_file file = {.profile = profile_new(table), .all = list, .limits = limits};
    struct notes notes = {0};
    int result = read_file(&file, bytes, size, NULL, &notes, error);
    notes_free(&notes);
    profile_free(file.profile);
    return result;
}

void profile_list_free(struct profile_list *list)
{
    vector_each (profile, &list->profiles)
        profile_free(*profile);
    vector_free(&list->profiles);
}
