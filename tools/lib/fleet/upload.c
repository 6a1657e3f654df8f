/* The hashes are part of what a store keeps: a change to them is a new version of its format. */
#include "fleet/upload.h"

#include <string.h>
#include <sys/random.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

struct hasher {
    struct upload *upload;
    struct stack_table *table;
    VECTOR(uint64_t) strings, stacks; /* by id */
    VECTOR(uint32_t) series_of_set;   /* by a row's label set: the series' index, plus one */
    struct intern series_keys, count_keys;
    VECTOR(uint32_t) count_places;
};

static uint64_t hash_pair(uint64_t first, uint64_t second)
{
    uint64_t words[] = {first, second};
    return XXH3_64bits(words, sizeof words);
}

static uint64_t hash_string(struct hasher *hasher, string_id id)
{
    uint64_t *hash = vector_at(&hasher->strings, id);
    const char *string = stack_table_string(hasher->table, id);
    return *hash = *hash ?: XXH3_64bits(string, strlen(string));
}

static uint64_t hash_frame(struct hasher *hasher, frame_id frame)
{
    const struct module *module = stack_table_module_of(hasher->table, frame);
    size_t count;
    const struct source_line *lines = stack_table_lines(hasher->table, frame, &count);
    /* A label's offset is only the number that this table gave to its name. */
    uint64_t offset =
        module->kind == MODULE_LABEL ? 0 : stack_table_frame(hasher->table, frame)->offset;
    uint64_t hash = hash_pair(
        hash_pair(module->kind, offset),
        hash_pair(hash_string(hasher, module->path), hash_string(hasher, module->build_id)));
    for (size_t i = 0; i < count; i++) {
        uint64_t words[] = {hash, hash_string(hasher, lines[i].function),
                            hash_string(hasher, lines[i].file), lines[i].line};
        hash = XXH3_64bits(words, sizeof words);
    }
    return hash;
}

/* A caller's id is lower than its callee's, so one pass does it. */
static void hash_table(struct hasher *hasher)
{
    struct upload *upload = hasher->upload;
    for (frame_id frame = 0; frame < intern_count(&hasher->table->frames); frame++)
        vector_push(&upload->frame_hashes, hash_frame(hasher, frame));
    vector_push(&hasher->stacks, 0);
    for (stack_id stack = 1; stack < intern_count(&hasher->table->stacks); stack++) {
        uint64_t caller = hasher->stacks.items[stack_table_caller(hasher->table, stack)];
        frame_id frame = stack_table_leaf(hasher->table, stack);
        vector_push(&hasher->stacks, hash_pair(caller, upload->frame_hashes.items[frame]));
    }
}

/* A sum, so that the order of the labels does not matter. */
static uint64_t hash_labels(struct hasher *hasher, label_set_id set)
{
    size_t count;
    const struct label *labels = labels_of(hasher->table, set, &count);
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += hash_pair(hash_string(hasher, labels[i].key), hash_string(hasher, labels[i].value));
    return sum;
}

/* An empty value is no label at all, as in a selector. */
static label_set_id add_labels(struct stack_table *table, label_set_id set, label_set_id more,
                               bool with_host)
{
    size_t count;
    const struct label *labels = labels_of(table, more, &count);
    for (size_t i = 0; i < count; i++) {
        const char *key = stack_table_string(table, labels[i].key);
        if (labels[i].value && (with_host || strcmp(key, LABEL_HOST) != 0))
            set = labels_with(table, set, key, stack_table_string(table, labels[i].value));
    }
    return set;
}

static uint32_t find_series(struct hasher *hasher, label_set_id common, label_set_id own)
{
    uint32_t *known = vector_at(&hasher->series_of_set, own);
    if (*known)
        return *known - 1;
    struct upload_series series = {.labels = add_labels(hasher->table, common, own, true)};
    uint32_t index = intern_add(&hasher->series_keys, &series.labels, sizeof series.labels);
    if (index == hasher->upload->series.count) {
        series.labels_without_host = add_labels(hasher->table, NO_LABELS, series.labels, false);
        series.hash = hash_labels(hasher, series.labels);
        series.hash_without_host = hash_labels(hasher, series.labels_without_host);
        vector_push(&hasher->upload->series, series);
    }
    *known = index + 1;
    return index;
}

static void add_row(struct hasher *hasher, const struct profile_row *row, uint32_t series_index)
{
    struct upload_series *series = &hasher->upload->series.items[series_index];
    uint64_t hash = hash_pair(hash_string(hasher, row->thread), hasher->stacks.items[row->stack]);
    uint64_t key[] = {series_index, hash};
    uint32_t id = intern_add(&hasher->count_keys, key, sizeof key);
    if (id == hasher->count_places.count) {
        vector_push(&hasher->count_places, (uint32_t)series->counts.count);
        vector_push(&series->counts, (struct upload_count){hash, row->thread, .stack = row->stack});
    }
    struct upload_count *count = &series->counts.items[hasher->count_places.items[id]];
    count->samples += row->amount.samples;
    count->weight += row->amount.weight;
}

static void set_key(struct upload *upload, const char *key)
{
    if (key) {
        XXH128_hash_t hash = XXH3_128bits(key, strlen(key));
        upload->key[0] = hash.high64;
        upload->key[1] = hash.low64;
        return;
    }
    /* Only a signal can make so small a request fail. */
    while (getrandom(upload->key, sizeof upload->key, 0) != sizeof upload->key)
        continue;
}

void upload_from_profile(struct upload *upload, const struct profile *profile, label_set_id labels,
                         const char *key)
{
    *upload = (struct upload){.table = profile->table};
    struct hasher hasher = {.upload = upload, .table = profile->table};
    set_key(upload, key);
    hash_table(&hasher);
    labels = add_labels(profile->table, NO_LABELS, labels, true);
    vector_each (row, &profile->rows)
        add_row(&hasher, row, find_series(&hasher, labels, row->labels));
    if (!upload->series.count)
        find_series(&hasher, labels, NO_LABELS);

    vector_free(&hasher.strings);
    vector_free(&hasher.stacks);
    vector_free(&hasher.series_of_set);
    vector_free(&hasher.count_places);
    intern_free(&hasher.series_keys);
    intern_free(&hasher.count_keys);
}

void upload_free(struct upload *upload)
{
    vector_each (series, &upload->series)
        vector_free(&series->counts);
    vector_free(&upload->series);
    vector_free(&upload->frame_hashes);
}
