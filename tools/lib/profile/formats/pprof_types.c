/* Which of a pprof file's columns is the weight, and whether another counts the samples. */
#include <string.h>

#include "base/text.h"
#include "profile/formats/pprof_file.h"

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

void pprof_use_type(struct pprof_file *file, size_t index)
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
}

int pprof_choose_type(struct pprof_file *file, const char *metric, struct notes *notes,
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
