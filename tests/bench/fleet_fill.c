/* Fills a fleet's SQLite store through fleet/store.h, and prints what that cost, as JSON.
 *
 *     fleet_fill FILE HOSTS MACHINES_PER_HOST SECONDS LAST_COMPACTION_S
 *
 * The simulated time ends now. Every 10 s each host uploads the samples of its machines: 200 each,
 * drawn by Zipf's law from 20,000 stacks of depth 30, which share no more than their 5,000 frames.
 * Compaction runs beside the uploads, and once more LAST_COMPACTION_S after their end. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

#include "base/clock.h"
#include "fleet/store.h"

enum {
    STACKS = 20000,
    DEPTH = 30,
    FRAMES = 5000,
    SAMPLES = 200,
    PERIOD_NS = 50000000,
    THREADS = 16,
    URN_SIZE = 1 << 20,
};

static struct fleet_store *store;
static struct upload model;    /* a series for each host; the first holds every stack */
static uint16_t urn[URN_SIZE]; /* each stack, as often as it is likely */
static uint64_t hosts, machines, uploads, start_ns;
static atomic_uint_fast64_t next_upload, stacks_sent, put_cpu_ns;

static void check(int result, const struct error *error)
{
    if (result >= 0)
        return;
    fprintf(stderr, "fleet_fill: %s\n", error->message);
    exit(1);
}

static uint64_t draw(uint64_t *state, uint64_t below)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (*state >> 32) * below >> 32;
}

static uint64_t thread_cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static void fill_urn(void)
{
    double whole = 0, sum = 0;
    for (int rank = 1; rank <= STACKS; rank++)
        whole += 1.0 / rank;
    for (size_t stack = 0, at = 0; stack < STACKS; stack++)
        for (sum += 1.0 / (double)(stack + 1); at < URN_SIZE && at < sum / whole * URN_SIZE; at++)
            urn[at] = (uint16_t)stack;
}

static void add_frames(struct stack_table *table)
{
    struct module program = {MODULE_FILE, stack_table_add_string(table, "/srv/edge"),
                             .build_id = stack_table_add_string(table, "c0ffee")};
    uint32_t module = stack_table_add_module(table, &program);
    for (uint64_t i = 0; i < FRAMES; i++) {
        char name[64];
        snprintf(name, sizeof name, "edge::handler::function_%d", (int)i);
        struct source_line line = {.function = stack_table_add_string(table, name)};
        stack_table_name_frame(table, stack_table_add_frame(table, module, 4096 + i * 64), &line,
                               1);
    }
}

static void make_model(void)
{
    struct stack_table *table = stack_table_new();
    struct profile *profile = profile_new(table);
    add_frames(table);
    uint64_t state = 1;
    struct profile_row row = {stack_table_add_string(table, "worker"), .amount = {.samples = 1}};
    for (uint64_t host = 0; host < hosts; host++) {
        char name[32];
        snprintf(name, sizeof name, "edge-%05d", (int)host);
        row.labels = labels_with(table, NO_LABELS, LABEL_HOST, name);
        for (int left = host ? 1 : STACKS; left > 0; left--) {
            row.stack = EMPTY_STACK;
            for (int depth = 0; depth < DEPTH; depth++)
                row.stack = stack_table_push(table, row.stack, (frame_id)draw(&state, FRAMES));
            profile_add_amount(profile, row, 0, 0);
        }
    }
    label_set_id labels = labels_with(table, NO_LABELS, LABEL_METRIC, METRIC_CPU);
    upload_from_profile(&model, profile, labels_with(table, labels, "service", "edge"), NULL);
    profile_free(profile);
}

static void draw_counts(struct upload_series *series, uint64_t *state)
{
    static __thread uint16_t place[STACKS]; /* in the counts, if the stack is there */
    const struct upload_count *all = model.series.items[0].counts.items;
    for (uint64_t left = SAMPLES * machines; left > 0; left--) {
        uint16_t stack = urn[draw(state, URN_SIZE)];
        if (place[stack] >= series->counts.count ||
            series->counts.items[place[stack]].stack != all[stack].stack) {
            place[stack] = (uint16_t)series->counts.count;
            vector_push(&series->counts, all[stack]);
            series->counts.items[place[stack]].samples = 0;
        }
        struct upload_count *count = &series->counts.items[place[stack]];
        count->weight = ++count->samples * PERIOD_NS;
    }
}

static uint64_t time_of(uint64_t number)
{
    return start_ns + number / hosts * tier_width_ns[0];
}

static void *send_uploads(UNUSED void *unused)
{
    for (uint64_t number; (number = next_upload++) < uploads;) {
        uint64_t state = number * number * 0x9e3779b97f4a7c15u + number;
        struct upload_series series = model.series.items[number % hosts];
        series.counts = (__typeof__(series.counts)){0};
        draw_counts(&series, &state);
        struct upload upload = model;
        upload.series.items = &series;
        upload.series.count = 1;
        upload.key[0] = state;
        upload.start_wall_ns = time_of(number);
        upload.end_wall_ns = upload.start_wall_ns + tier_width_ns[0];

        struct error error;
        uint64_t before_ns = thread_cpu_ns();
        check(store->put(store, &upload, &error), &error);
        put_cpu_ns += thread_cpu_ns() - before_ns;
        stacks_sent += series.counts.count;
        vector_free(&series.counts);
    }
    return NULL;
}

/* Returns the CPU time of the longest step so far. */
static uint64_t compact(uint64_t now_ns)
{
    static uint64_t longest_ns;
    for (int more = 1; more;) {
        struct error error;
        uint64_t before_ns = thread_cpu_ns();
        check(more = store->compact(store, now_ns, &error), &error);
        uint64_t step_ns = thread_cpu_ns() - before_ns;
        longest_ns = step_ns > longest_ns ? step_ns : longest_ns;
    }
    return longest_ns;
}

static void add_samples(const struct bucket *bucket, void *context)
{
    for (size_t i = 0; i < bucket->count; i++)
        *(uint64_t *)context += bucket->counts[i].samples;
}

static uint64_t scan_service(void)
{
    struct fleet_read read = {0, UINT64_MAX, false, UINT64_MAX, .table = model.table};
    struct series_list list = {0};
    struct error error;
    uint64_t samples = 0;
    check(store->list(store, &read, &list, &error), &error);
    vector_each (series, &list.series)
        check(store->scan(store, &read, &series->id, 1, add_samples, &samples, &error), &error);
    vector_free(&list.series);
    return samples;
}

int main(int argc, char **argv)
{
    if (argc != 6) {
        fputs("usage: fleet_fill FILE HOSTS MACHINES_PER_HOST SECONDS LAST_COMPACTION_S\n", stderr);
        return 2;
    }
    hosts = strtoull(argv[2], NULL, 10);
    machines = strtoull(argv[3], NULL, 10);
    uint64_t buckets = strtoull(argv[4], NULL, 10) / 10, end_ns = clock_wall_ns();
    uploads = buckets * hosts;
    end_ns -= end_ns % tier_width_ns[0];
    start_ns = end_ns - buckets * tier_width_ns[0];
    fill_urn();
    make_model();
    struct error error;
    check((store = fleet_store_sqlite(argv[1], &fleet_default_rules, &error)) ? 0 : -1, &error);

    uint64_t began_ns = clock_now_ns(), compaction_ns = thread_cpu_ns();
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, send_uploads, NULL);
    while (next_upload < uploads) {
        compact(time_of(next_upload));
        nanosleep(&(struct timespec){.tv_nsec = 100 * NS_PER_MS}, NULL);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    uint64_t longest_ns = compact(end_ns + strtoull(argv[5], NULL, 10) * NS_PER_S);
    compaction_ns = thread_cpu_ns() - compaction_ns;

    uint64_t filled_ns = clock_now_ns(), samples = scan_service(), scanned_ns = clock_now_ns();
    printf("{\"uploads\": %zu, \"stacks\": %zu, \"samples\": %zu, \"from_s\": %zu, \"to_s\": %zu, "
           "\"fill_s\": %f, \"put_cpu_s\": %f, \"compact_cpu_s\": %f, \"longest_step_s\": %f, "
           "\"scan_s\": %f}\n",
           (size_t)uploads, (size_t)stacks_sent, (size_t)samples, (size_t)(start_ns / NS_PER_S),
           (size_t)(end_ns / NS_PER_S), (filled_ns - began_ns) / 1e9, put_cpu_ns / 1e9,
           compaction_ns / 1e9, longest_ns / 1e9, (scanned_ns - filled_ns) / 1e9);
    store->close(store);
    return 0;
}
