/* Calls a ClickHouse store directly: shard_driver URL...
 *
 * Reads commands, one a line. Each answer ends in "= RESULT CODE MESSAGE".
 *     put KEY START_S SECONDS HOST FUNCTION SAMPLES
 *     compact NOW_S
 *     read BY_HOST FROM_S TO_S      prints: START_S WIDTH_S HOST STACK SAMPLES WEIGHT, and notes
 *     scan BY_HOST FROM_S TO_S      prints: BUCKETS SAMPLES
 *     flood START_S MACHINES ROUNDS 100 of 20,000 Zipf-distributed stacks an upload, 10 s a round
 */
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "fleet/store.h"

enum {
    STACKS = 20000,
    PERIOD_NS = 50000000,
};

static struct fleet_store *store;

static stack_id call(struct stack_table *table, stack_id caller, const char *function)
{
    return stack_table_push(table, caller, stack_table_add_label(table, function));
}

static void add_row(struct profile *profile, stack_id stack, uint64_t samples)
{
    vector_push(&profile->rows,
                (struct profile_row){
                    .stack = stack, .amount = {.samples = samples, .weight = samples * PERIOD_NS}});
}

/* Frees what the profile holds. */
static int put(struct profile *profile, const char *key, uint64_t start_s, uint64_t seconds,
               const char *host, struct error *error)
{
    label_set_id labels = labels_with(profile->table, NO_LABELS, LABEL_METRIC, METRIC_CPU);
    struct upload upload;
    upload_from_profile(&upload, profile, labels_with(profile->table, labels, "host", host), key);
    upload.start_wall_ns = start_s * NS_PER_S;
    upload.end_wall_ns = (start_s + seconds) * NS_PER_S;
    int result = store->put(store, &upload, error);
    upload_free(&upload);
    vector_free(&profile->rows);
    stack_table_free(profile->table);
    return result;
}

struct flood {
    uint64_t start_s, machines, rounds;
    atomic_ulong next, failures;
    struct upload all; /* its first series has every stack, by rank; then one for each machine */
};

/* 30 deep. The rank's bits choose the path, so that stacks share their roots. */
static stack_id stack_of_rank(struct stack_table *table, unsigned rank)
{
    stack_id stack = EMPTY_STACK;
    for (unsigned depth = 0; depth < 30; depth++) {
        char name[32];
        snprintf(name, sizeof name, "f%u_%u", depth, rank >> (29 - depth) / 2);
        stack = call(table, stack, name);
    }
    return stack;
}

static void prepare_flood(struct flood *flood)
{
    struct profile profile = {.table = stack_table_new()};
    for (unsigned rank = 0; rank < STACKS; rank++)
        add_row(&profile, stack_of_rank(profile.table, rank), 1);
    for (uint64_t i = 0; i < flood->machines; i++) {
        label_set_id host = labels_with(profile.table, NO_LABELS, "host", with_commas(i).text);
        vector_push(&profile.rows, (struct profile_row){.labels = host});
    }
    upload_from_profile(&flood->all, &profile,
                        labels_with(profile.table, NO_LABELS, LABEL_METRIC, METRIC_CPU), NULL);
    vector_free(&profile.rows);
}

static void draw_counts(const struct upload_series *all, uint64_t number,
                        struct upload_series *series)
{
    uint8_t places[STACKS] = {0};
    unsigned short seed[] = {1, (unsigned short)(number * 40503), (unsigned short)(number >> 16)};
    while (series->counts.count < 100) {
        unsigned rank = (unsigned)pow(STACKS + 1, erand48(seed)) - 1;
        if (places[rank]) {
            series->counts.items[places[rank] - 1].samples++;
            series->counts.items[places[rank] - 1].weight += PERIOD_NS;
        } else {
            vector_push(&series->counts, all->counts.items[rank]);
            places[rank] = (uint8_t)series->counts.count;
        }
    }
}

static void *flood_some(void *context)
{
    struct flood *flood = context;
    for (uint64_t i; (i = flood->next++) < flood->machines * flood->rounds;) {
        struct upload upload = flood->all;
        struct upload_series series = upload.series.items[1 + i % flood->machines];
        memset(&series.counts, 0, sizeof series.counts);
        draw_counts(upload.series.items, i, &series);
        upload.series.items = &series;
        upload.series.count = 1;
        upload.key[0] = (upload.key[0] + i) * series.hash >> 7;
        upload.key[1] = (upload.key[1] + i) * upload.key[0];
        upload.start_wall_ns = (flood->start_s + i / flood->machines * 10) * NS_PER_S;
        upload.end_wall_ns = upload.start_wall_ns + 10 * NS_PER_S;
        struct error error;
        flood->failures += store->put(store, &upload, &error) != 0;
        vector_free(&series.counts);
    }
    return NULL;
}

static int flood_all(struct flood *flood, struct error *error)
{
    prepare_flood(flood);
    pthread_t threads[128];
    for (size_t i = 0; i < ARRAY_LENGTH(threads); i++)
        pthread_create(&threads[i], NULL, flood_some, flood);
    for (size_t i = 0; i < ARRAY_LENGTH(threads); i++)
        pthread_join(threads[i], NULL);
    stack_table_free(flood->all.table);
    upload_free(&flood->all);
    return flood->failures ? error_set(error, 0, "some uploads failed") : 0;
}

struct reading {
    struct fleet_read read;
    struct series_list list;
    bool print;
    uint64_t buckets, samples;
};

static void print_count(struct reading *reading, const struct bucket *bucket,
                        const struct stack_count *count)
{
    struct stack_table *table = reading->read.table;
    const char *host = NULL;
    vector_each (series, &reading->list.series)
        if (series->id == bucket->series)
            host = labels_value(table, series->labels, "host");
    printf("%" PRIu64 " %" PRIu64 " %s ", bucket->start_ns / NS_PER_S, bucket->width_ns / NS_PER_S,
           host ?: "-");
    struct loaded_stack loaded = {0};
    struct error error;
    struct call_list calls = {0};
    store->load_stacks(store, &reading->read, &count->stack, 1, &loaded, &error);
    stack_table_calls(table, loaded.stack, &calls);
    vector_each (each, &calls.calls)
        printf("%s;", stack_table_string(table, each->line.function));
    printf(" %" PRIu64 " %" PRIu64 "\n", count->samples, count->weight);
    vector_free(&calls.calls);
}

static void visit(const struct bucket *bucket, void *context)
{
    struct reading *reading = context;
    reading->buckets++;
    for (size_t i = 0; i < bucket->count; i++) {
        reading->samples += bucket->counts[i].samples;
        if (reading->print)
            print_count(reading, bucket, &bucket->counts[i]);
    }
}

static int read_all(const uint64_t *numbers, bool print, struct error *error)
{
    struct notes notes = {0};
    struct reading reading = {{numbers[2] * NS_PER_S, numbers[3] * NS_PER_S, numbers[1],
                               clock_now_ns() + 100 * NS_PER_S, stack_table_new(), &notes},
                              .print = print};
    int result = store->list(store, &reading.read, &reading.list, error);
    VECTOR(uint64_t) ids = {0};
    vector_each (series, &reading.list.series)
        vector_push(&ids, series->id);
    if (result == 0)
        result = store->scan(store, &reading.read, ids.items, ids.count, visit, &reading, error);
    if (!print)
        printf("%" PRIu64 " %" PRIu64 "\n", reading.buckets, reading.samples);
    vector_each (note, &notes.lines)
        printf("# %s\n", *note);
    vector_free(&ids);
    vector_free(&reading.list.series);
    notes_free(&notes);
    stack_table_free(reading.read.table);
    return result;
}

static int obey(char *line, struct error *error)
{
    const char *words[7];
    uint64_t numbers[7];
    for (size_t i = 0; i < ARRAY_LENGTH(words); i++) {
        words[i] = strsep(&line, " \n") ?: "";
        numbers[i] = strtoull(words[i], NULL, 10);
    }
    if (strcmp(words[0], "compact") == 0)
        return store->compact(store, numbers[1] * NS_PER_S, error);
    if (strcmp(words[0], "flood") == 0)
        return flood_all(&(struct flood){numbers[1], numbers[2], .rounds = numbers[3]}, error);
    if (strcmp(words[0], "put") != 0)
        return read_all(numbers, strcmp(words[0], "read") == 0, error);
    struct profile profile = {.table = stack_table_new()};
    add_row(&profile, call(profile.table, call(profile.table, EMPTY_STACK, "main"), words[5]),
            numbers[6]);
    return put(&profile, words[1], numbers[2], numbers[3], words[4], error);
}

static void answer(int result, const struct error *error)
{
    printf("= %d %d %s\n", result, result < 0 ? error->code : 0, result < 0 ? error->message : "");
    fflush(stdout);
}

int main(int argc, char **argv)
{
    struct error error;
    store = fleet_store_clickhouse((const char *const *)argv + 1, (size_t)argc - 1,
                                   &fleet_default_rules, &error);
    answer(store ? 0 : -1, &error);
    if (!store)
        return 1;
    for (char line[1024]; fgets(line, sizeof line, stdin);)
        answer(obey(line, &error), &error);
    store->close(store);
    return 0;
}
