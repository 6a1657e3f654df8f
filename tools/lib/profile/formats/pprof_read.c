#include "profile/formats/pprof_read.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/idmap.h"
#include "base/io/file.h"
#include "base/io/gzip.h"
#include "base/text.h"
#include "generated/pprof.pb-c.h"
#include "profile/formats/named_frames.h"
#include "profile/formats/pprof.h"
#include "profile/formats/pprof_unpack.h"

struct pprof_file {
    const Pprof__Profile *root;
    struct profile *profile;
    struct profile_list *all; /* for pprof_read_all, else NULL */
    struct read_limits limits;
    VECTOR(string_id) strings; /* by the file's index; 0 until first needed */
    struct idmap frames;       /* a location's id to its item of `frame_ids` */
    frame_id *frame_ids;
    size_t weight_index;   /* into each sample's values */
    ptrdiff_t count_index; /* likewise, or -1 */
    uint64_t scale;        /* the weight for a value of 1 */
    size_t calls;          /* read so far */
    const char *damage;    /* the first reference to something that is not there */
};

/* Which of a pprof file's columns is the weight, and whether another counts the samples. */

/* A string of the file in the profile's table. A bad index gives "" and sets `damage`. */
static string_id pprof_string_id(struct pprof_file *file, int64_t index)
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

static const char *pprof_string(struct pprof_file *file, int64_t index)
{
    return stack_table_string(file->profile->table, pprof_string_id(file, index));
}

static ptrdiff_t find_type(struct pprof_file *file, const char *name)
{
    for (size_t i = 0; i < file->root->n_sample_types; i++)
        if (strcmp(pprof_string(file, file->root->sample_types[i]->type), name) == 0)
            return (ptrdiff_t)i;
    return -1;
}

static ptrdiff_t find_metric(struct pprof_file *file, const char *metric)
{
    static const char *const synonyms[][2] = {
        {"wait", "off-cpu"},          {"wait", "delay"},
        {"memory", "touched"},        {"memory", "alloc_space"},
        {"allocated", "alloc_space"}, {"cpu", "cycles"},
    };
    ptrdiff_t found = find_type(file, metric);
    for (size_t i = 0; found < 0 && i < ARRAY_LENGTH(synonyms); i++)
        if (strcmp(metric, synonyms[i][0]) == 0)
            found = find_type(file, synonyms[i][1]);
    if (found < 0 && strcmp(metric, "cpu") == 0 && file->root->n_sample_types == 1)
        found = find_type(file, "samples");
    return found;
}

static char *list_types(struct pprof_file *file)
{
    struct text list = {0};
    for (size_t i = 0; i < file->root->n_sample_types && list.length < 500; i++) {
        const char *name = pprof_string(file, file->root->sample_types[i]->type);
        text_add(&list, i ? ", " : "");
        text_add_printable_string(&list, name);
    }
    return list.bytes;
}

static bool is_one_of(const char *word, const char *first, const char *second)
{
    return strcmp(word, first) == 0 || strcmp(word, second) == 0;
}

static uint64_t nanoseconds_in(const char *unit)
{
    return is_one_of(unit, "nanoseconds", "ns")    ? 1
           : is_one_of(unit, "microseconds", "us") ? 1000
           : is_one_of(unit, "milliseconds", "ms") ? 1000000
           : is_one_of(unit, "seconds", "s")       ? 1000000000
                                                   : 0;
}

static bool all_multiples_of(const struct pprof_file *file, int64_t period)
{
    for (size_t i = 0; i < file->root->n_samples; i++) {
        const Pprof__Sample *sample = file->root->samples[i];
        if (file->weight_index < sample->n_values && sample->values[file->weight_index] % period)
            return false;
    }
    return true;
}

/* Describes the profile by that sample type. */
static void pprof_use_type(struct pprof_file *file, size_t index)
{
    const Pprof__Profile *root = file->root;
    const Pprof__ValueType *type = root->sample_types[index];
    file->weight_index = index;
    struct profile *profile = file->profile;
    const char *unit = pprof_string(file, type->unit);
    struct text name = {0};
    const char *raw = pprof_string(file, type->type);
    text_add_printable_string(&name, raw);
    profile->event = stack_table_keep(profile->table, *raw ? name.bytes : "events");
    text_free(&name);
    profile->weight_is_time = nanoseconds_in(unit) != 0;
    profile->weight_is_bytes = strcmp(unit, "bytes") == 0;
    profile->weight_is_millionths = strcmp(unit, "millionths") == 0;
    file->scale = nanoseconds_in(unit) ?: 1;

    bool is_cpu = strcmp(profile->event, "cpu") == 0;
    profile->elapsed = profile->weight_is_time && (is_one_of(profile->event, "wall", "off-cpu") ||
                                                   is_one_of(profile->event, "wait", "delay"));
    /* The file cannot say which part of elapsed time was measured and which estimated. And where
     * CPU time stands beside wall time, as from Node, the samples are ticks of the wall clock. */
    bool countable = !profile->elapsed && !(is_cpu && find_type(file, "wall") >= 0);
    file->count_index = countable ? find_type(file, "samples") : -1;
    bool has_period =
        root->period_type && root->period > 0 && countable &&
        (uint64_t)root->period <= INT64_MAX / file->scale &&
        pprof_string_id(file, root->period_type->type) == pprof_string_id(file, type->type) &&
        pprof_string_id(file, root->period_type->unit) == pprof_string_id(file, type->unit) &&
        all_multiples_of(file, root->period);
    if (file->count_index == (ptrdiff_t)file->weight_index)
        profile->period = 1;
    else if (has_period && (file->count_index >= 0 || (is_cpu && root->period > 1)))
        profile->period = (uint64_t)root->period * file->scale;
    profile->uncounted = file->count_index < 0 && !profile->period;
    if (profile->period && profile->weight_is_time)
        profile->rate_hz = 1e9 / (double)profile->period;
    /* A store turns bare samples into time, so it needs their rate. */
    if (file->all && !profile->weight_is_time && root->period_type && root->period > 0) {
        uint64_t unit_ns = nanoseconds_in(pprof_string(file, root->period_type->unit));
        profile->rate_hz = unit_ns ? 1e9 / (double)unit_ns / (double)root->period : 0;
    }
}

/* Picks the sample type, and describes the profile by it. */
static int pprof_choose_type(struct pprof_file *file, const char *metric, struct notes *notes,
                             struct error *error)
{
    const Pprof__Profile *root = file->root;
    if (!root->n_sample_types)
        return error_set(error, 0, "it is no pprof profile: it has no sample types");
    ptrdiff_t index = metric ? find_metric(file, metric) : -1;
    if (!metric && root->default_sample_type)
        index = find_type(file, pprof_string(file, root->default_sample_type));
    if (!metric && index < 0)
        index = (ptrdiff_t)root->n_sample_types - 1; /* as the format says */

    char *types = list_types(file);
    if (index < 0) {
        error_usage(error, "it has no metric '%s', only %s", metric, types);
    } else {
        pprof_use_type(file, (size_t)index);
        if (!metric && root->n_sample_types > 1 + (size_t)(find_type(file, "samples") >= 0))
            notes_add(notes, "This is %s. --metric picks among %s.", file->profile->event, types);
    }
    free(types);
    return index < 0 ? -1 : 0;
}

/* Turns a pprof file's mappings into modules, and its locations into named frames. */

struct mapped {
    const Pprof__Mapping *mapping;
    uint32_t module;
};

struct locator {
    struct pprof_file *file;
    struct stack_table *table;
    struct idmap functions, mappings; /* by the file's ids */
    uint32_t nameless_module;
    VECTOR(struct source_line) lines;
    size_t unnamed;
};

static void add_mapping(struct locator *locator, const Pprof__Mapping *mapping)
{
    struct pprof_file *file = locator->file;
    const char *path = pprof_string(file, mapping->file);
    struct module module = {.kind = has_prefix(path, "[kernel") ? MODULE_KERNEL
                                    : strcmp(path, "[jit]") == 0 || path_is_language(path)
                                        ? MODULE_JIT
                                        : MODULE_FILE,
                            .path = pprof_string_id(file, mapping->file),
                            .build_id = pprof_string_id(file, mapping->build_id)};
    if (module.kind == MODULE_FILE) {
        module.start = mapping->start % MAPPING_SPACING;
        module.limit = module.start + (mapping->limit - mapping->start) % MAPPING_SPACING;
        module.file_offset = mapping->file_offset;
    }
    struct mapped *mapped = idmap_ensure(&locator->mappings, mapping->id, sizeof *mapped);
    mapped->mapping = mapping;
    mapped->module =
        *path ? stack_table_add_module(locator->table, &module) : locator->nameless_module;
}

/* Most writers number things from 1, in order. Only those that are out of place need a map. */
#define IS_IN_PLACE(items, count, wanted) \
    ((wanted)-1 < (count) && (items)[(wanted)-1]->id == (wanted))

/* NULL if the file has no such location. */
static const frame_id *pprof_frame(const struct pprof_file *file, uint64_t location_id)
{
    return IS_IN_PLACE(file->root->locations, file->root->n_locations, location_id)
               ? &file->frame_ids[location_id - 1]
               : idmap_get(&file->frames, location_id);
}

static const Pprof__Function *find_function(const struct locator *locator, uint64_t id)
{
    const Pprof__Profile *root = locator->file->root;
    return IS_IN_PLACE(root->functions, root->n_functions, id) ? root->functions[id - 1]
                                                               : idmap_get(&locator->functions, id);
}

static void read_lines(struct locator *locator, const Pprof__Location *location)
{
    struct pprof_file *file = locator->file;
    locator->lines.count = 0;
    for (size_t i = location->n_lines; i--;) {
        const Pprof__Line *line = location->lines[i];
        const Pprof__Function *function = find_function(locator, line->function_id);
        if (!function && line->function_id)
            file->damage = "a location names a function that is not there";
        if (!function)
            continue;
        struct source_line source = {
            pprof_string_id(file, function->name) ?: pprof_string_id(file, function->system_name),
            pprof_string_id(file, function->file),
            line->line > 0 && line->line <= UINT32_MAX ? (uint32_t)line->line : 0};
        if (source.function)
            vector_push(&locator->lines, source);
    }
}

static void name_by_address(struct locator *locator, string_id path, uint64_t offset)
{
    char *name = name_of_place(stack_table_string(locator->table, path), offset);
    vector_push(&locator->lines,
                (struct source_line){.function = stack_table_add_string(locator->table, name)});
    free(name);
    locator->unnamed++;
}

static frame_id frame_of(struct locator *locator, const Pprof__Location *location)
{
    struct stack_table *table = locator->table;
    const struct mapped *mapped =
        location->mapping_id ? idmap_get(&locator->mappings, location->mapping_id) : NULL;
    uint32_t id = mapped ? mapped->module : locator->nameless_module;
    struct module module = table->modules.items[id];
    bool placed = mapped && module.path && location->address &&
                  location->address >= mapped->mapping->start &&
                  location->address < mapped->mapping->limit;
    uint64_t offset = location->address;
    if (placed && module.kind == MODULE_FILE)
        offset += module.file_offset - mapped->mapping->start;

    read_lines(locator, location);
    if (!locator->lines.count && placed && locator->file->all)
        return stack_table_add_frame(table, id, offset);
    if (!locator->lines.count)
        name_by_address(locator, placed ? module.path : 0, offset);
    const struct source_line *lines = locator->lines.items;
    size_t count = locator->lines.count;
    frame_id frame;
    /* Go gives one address several locations when it splits inlined calls. */
    if (placed && named_frames_put(table, id, offset, lines, count, &frame))
        return frame;
    const char *name = stack_table_string(table, lines[0].function);
    if (count == 1 && !module.path && name_is_label(name))
        return stack_table_add_label(table, name);
    return named_frames_add(table, id, lines, count);
}

/* Fills `frames`. */
static void pprof_read_locations(struct pprof_file *file, struct notes *notes)
{
    const Pprof__Profile *root = file->root;
    struct locator locator = {.file = file, .table = file->profile->table};
    locator.nameless_module = named_frames_module(locator.table, MODULE_FILE);
    for (size_t i = 0; i < root->n_functions; i++) {
        uint64_t id = root->functions[i]->id;
        if (id != i + 1 && find_function(&locator, id))
            file->damage = "two functions have the same id";
        if (id != i + 1)
            idmap_put(&locator.functions, id, root->functions[i]);
    }
    for (size_t i = 0; i < root->n_mappings; i++)
        add_mapping(&locator, root->mappings[i]);
    vector_reserve(&file->strings, root->n_strings);
    intern_reserve(&locator.table->strings, root->n_functions);
    intern_reserve(&locator.table->frames, root->n_locations);
    intern_reserve(&locator.table->stacks, root->n_locations);
    file->frame_ids = xcalloc(root->n_locations, sizeof *file->frame_ids);
    for (size_t i = 0; i < root->n_locations; i++) {
        uint64_t id = root->locations[i]->id;
        if (id != i + 1 && pprof_frame(file, id))
            file->damage = "two locations have the same id";
        if (id != i + 1)
            idmap_put(&file->frames, id, &file->frame_ids[i]);
        file->frame_ids[i] = frame_of(&locator, root->locations[i]);
    }
    if (locator.unnamed)
        notes_add(notes,
                  "The pprof file has no names for %s of its %s addresses. `go tool pprof -proto "
                  "PROGRAM FILE` adds them.",
                  with_commas(locator.unnamed).text, with_commas(root->n_locations).text);
    idmap_free(&locator.functions, NULL);
    idmap_free(&locator.mappings, free);
    vector_free(&locator.lines);
}

/* The samples, and the file as a whole. */

enum {
    COMMENTS_MAX = 30,
    COMMENT_LENGTH_MAX = 1000,
    SAMPLE_TYPES_MAX = 16,
};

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
