#include "fleet/query/tally.h"

#include <errno.h>

#include "fleet/query/instants.h"
#include "fleet/query/match.h"
#include "fleet/spread.h"
#include "profile/gauge.h"

#define NO_STACK UINT32_MAX
#define SMALL_KEYS (UINT64_C(1) << 21)

struct scanned_series {
    label_set_id group;
    struct tally_sender *sender;
    uint64_t upload_ns;
    double weight; /* in the range */
    bool is_instant;
    struct instants instants;
};

struct scan {
    struct fleet_tally *tally;
    struct fleet_store *store;
    VECTOR(uint64_t) ids;
    struct idmap series;
    struct intern row_keys;
    bool rows_by_stack;
    bool *wanted; /* by a stack's index, if threads are selected. No new stack is then taken */
    struct error *error;
    bool failed;
};

static void fail_as_too_large(struct scan *scan, size_t limit, const char *what)
{
    error_set(scan->error, E2BIG,
              "the result would have over %s %s. Ask for less time or fewer series",
              with_commas(limit).text, what);
    scan->failed = true;
}

static uint32_t index_of(struct scan *scan, uint64_t key)
{
    struct fleet_tally *tally = scan->tally;
    uintptr_t known = key < SMALL_KEYS ? *vector_at(&tally->small_indexes, key)
                                       : (uintptr_t)idmap_get(&tally->stack_indexes, key);
    if (scan->wanted)
        return known && scan->wanted[known - 1] ? (uint32_t)known - 1 : NO_STACK;
    if (known)
        return (uint32_t)known - 1;
    if (tally->stack_keys.count == TALLY_STACKS_MAX) {
        fail_as_too_large(scan, TALLY_STACKS_MAX, "different stacks");
        return NO_STACK;
    }
    vector_push(&tally->stack_keys, key);
    vector_push(&tally->stack_sums, (struct tally_sum){0});
    if (key < SMALL_KEYS)
        tally->small_indexes.items[key] = (uint32_t)tally->stack_keys.count;
    else /* NOLINTNEXTLINE(performance-no-int-to-ptr): a number, never followed */
        idmap_put(&tally->stack_indexes, key, (void *)tally->stack_keys.count);
    return (uint32_t)tally->stack_keys.count - 1;
}

static void add_row(struct scan *scan, label_set_id group, uint32_t stack, struct tally_sum sum)
{
    uint32_t key[] = {group, stack}, id = intern_add(&scan->row_keys, key, sizeof key);
    struct tally_row *row = vector_at(&scan->tally->rows, id);
    *row = (struct tally_row){group,
                              stack,
                              {row->sum.samples + sum.samples, row->sum.weight + sum.weight,
                               row->sum.average + sum.average}};
    if (id == TALLY_ROWS_MAX)
        fail_as_too_large(scan, TALLY_ROWS_MAX, "pairs of a group and a stack");
}

static void add_to_step(struct step *step, uint32_t stack, const struct stack_count *count)
{
    double weight = (double)count->weight;
    step->samples += count->samples;
    step->weight += count->weight;
    step->squared_weights += weight * weight / (double)(count->samples ?: 1);
    step->cells[step->cell_count++] = (struct step_cell){stack, (float)weight};
}

static void add_counts(struct scan *scan, const struct bucket *bucket,
                       struct scanned_series *series)
{
    label_set_id group = series->group;
    struct fleet_tally *tally = scan->tally;
    struct step *step = steps_open(&tally->steps, bucket, tally->stack_keys.count);
    struct tally_sum sum = {0};
    for (const struct stack_count *c = bucket->counts; c < bucket->counts + bucket->count; c++) {
        uint32_t stack = index_of(scan, c->stack);
        if (stack == NO_STACK)
            continue;
        tally->stack_sums.items[stack].samples += c->samples;
        tally->stack_sums.items[stack].weight += c->weight;
        sum.samples += c->samples;
        sum.weight += c->weight;
        add_to_step(step, stack, c);
        if (scan->rows_by_stack)
            add_row(scan, group, stack, (struct tally_sum){c->samples, .weight = c->weight});
    }
    step->uploads += bucket->uploads;
    series->weight += (double)sum.weight;
    if (tally->query->by.count && !scan->rows_by_stack && (sum.weight || sum.samples))
        add_row(scan, group, TALLY_ALL_STACKS, sum);
}

/* Only shares are wanted of the time around the range, so it adds to no total. */
static void add_surroundings(struct scan *scan, const struct bucket *bucket, struct steps *steps)
{
    if (!steps->all.count)
        return;
    struct step *step = steps_open(steps, bucket, scan->tally->stack_keys.count);
    for (const struct stack_count *c = bucket->counts; c < bucket->counts + bucket->count; c++) {
        uint32_t stack = index_of(scan, c->stack);
        if (stack != NO_STACK)
            add_to_step(step, stack, c);
    }
}

static void add_snapshots(struct scan *scan, const struct bucket *bucket, label_set_id group)
{
    struct fleet_tally *tally = scan->tally;
    double factor = fleet_gauge_factor(tally->gauge, bucket);
    uint64_t selected = 0;
    for (size_t i = 0; factor > 0 && i < bucket->count; i++) {
        uint64_t weight = bucket->counts[i].weight;
        uint32_t stack = weight ? index_of(scan, bucket->counts[i].stack) : NO_STACK;
        if (stack == NO_STACK)
            continue;
        double average = factor * (double)weight;
        tally->stack_sums.items[stack].average += average;
        selected += weight;
        if (scan->rows_by_stack)
            add_row(scan, group, stack, (struct tally_sum){.average = average});
    }
    fleet_gauge_add(tally->gauge, bucket, selected);
    if (tally->query->by.count && !scan->rows_by_stack && selected)
        add_row(scan, group, TALLY_ALL_STACKS,
                (struct tally_sum){.average = factor * (double)selected});
}

static void round_averages(struct fleet_tally *tally)
{
    double stack_carry = 0, row_carry = 0;
    vector_each (sum, &tally->stack_sums)
        sum->weight = gauge_round(sum->average, &stack_carry);
    vector_each (row, &tally->rows)
        row->sum.weight = gauge_round(row->sum.average, &row_carry);
}

static void hear(const struct steps *steps, struct tally_sender *sender,
                 const struct bucket *bucket)
{
    size_t last = steps_index(steps, bucket->start_ns + bucket->width_ns - 1);
    for (size_t i = steps_index(steps, bucket->start_ns); i <= last; i++)
        sender->heard[i / 8] |= 1U << i % 8;
    if (bucket->worst_skew_ns > sender->worst_skew_ns)
        sender->worst_skew_ns = bucket->worst_skew_ns;
}

static void add_bucket(const struct bucket *bucket, void *context)
{
    struct scan *scan = context;
    struct fleet_tally *tally = scan->tally;
    struct scanned_series *series = idmap_get(&scan->series, bucket->series);
    if (tally->gauge)
        fleet_gauge_recount(tally->gauge, bucket);
    if (scan->failed || !series)
        return;
    if (series->is_instant && !tally->gauge)
        instants_add(&series->instants, bucket);
    bool is_after = bucket->start_ns >= tally->to_ns;
    bool is_outside = is_after || bucket->start_ns + bucket->width_ns <= tally->from_ns;
    if (tally->gauge)
        add_snapshots(scan, bucket, series->group);
    else if (is_outside)
        add_surroundings(scan, bucket, is_after ? &tally->after : &tally->before);
    else
        add_counts(scan, bucket, series);
    if (is_outside)
        return;
    if (tally->gauge)
        steps_open(&tally->steps,
                   &(struct bucket){.start_ns = bucket->start_ns, .width_ns = bucket->width_ns}, 0)
            ->uploads += bucket->uploads;
    hear(&tally->first_steps, series->sender, bucket);
    tally->losses.lost += bucket->losses.lost;
    tally->losses.dropped += bucket->losses.dropped;
    if (bucket->width_ns > tally->widest_bucket_ns)
        tally->widest_bucket_ns = bucket->width_ns;
}

static void find_stacks(const struct bucket *bucket, void *context)
{
    struct scan *scan = context;
    if (!idmap_get(&scan->series, bucket->series))
        return;
    for (size_t i = 0; i < bucket->count && !scan->failed; i++)
        index_of(scan, bucket->counts[i].stack);
}

static void add_series(struct scan *scan, const struct fleet_series *series)
{
    struct fleet_tally *tally = scan->tally;
    struct stack_table *table = tally->read.table;
    struct scanned_series *scanned = idmap_ensure(&scan->series, series->id, sizeof *scanned);
    vector_push(&scan->ids, series->id);
    scanned->upload_ns = spread_length_ns(table, series->labels);
    scanned->is_instant = spread_is_instant(table, series->labels);
    for (size_t i = 0; i < tally->query->by.count; i++) {
        const char *key = tally->query->by.items[i];
        const char *value = labels_value(table, series->labels, key);
        if (value)
            scanned->group = labels_with(table, scanned->group, key, value);
    }
    const char *key = tally->read.by_host ? LABEL_HOST : "service";
    string_id name = stack_table_add_string(table, labels_value(table, series->labels, key) ?: "");
    scanned->sender = idmap_ensure(&tally->senders, name, sizeof *scanned->sender);
    scanned->sender->name = stack_table_string(table, name);
}

static void add_counting_series(struct scan *scan)
{
    size_t count;
    const uint64_t *ids = fleet_gauge_counting_series(scan->tally->gauge, &count);
    for (size_t i = 0; i < count; i++)
        if (!idmap_get(&scan->series, ids[i]))
            vector_push(&scan->ids, ids[i]);
}

static int visit_all(struct scan *scan, void (*visit)(const struct bucket *, void *))
{
    struct error error;
    int status = 0;
    if (scan->ids.count)
        status = scan->store->scan(scan->store, &scan->tally->read, scan->ids.items,
                                   scan->ids.count, visit, scan, &error);
    if (status < 0 && !scan->failed)
        *scan->error = error;
    if (status < 0 || scan->failed)
        return -1;
    return fleet_check_deadline(scan->tally->read.deadline_ns, scan->error);
}

static int load_stacks(struct scan *scan)
{
    struct fleet_tally *tally = scan->tally;
    size_t count = tally->stack_keys.count;
    tally->stacks = xcalloc(count + 1, sizeof *tally->stacks);
    return count ? scan->store->load_stacks(scan->store, &tally->read, tally->stack_keys.items,
                                            count, tally->stacks, scan->error)
                 : 0;
}

/* A stack's thread is known only once it is loaded, so selecting threads takes two scans. */
static int tally_threads(struct scan *scan)
{
    struct fleet_tally *tally = scan->tally;
    const struct selector *selector = tally->query->selector;
    if (visit_all(scan, find_stacks) < 0 || load_stacks(scan) < 0)
        return -1;
    size_t count = tally->stack_keys.count;
    if (fleet_check_threads(selector, tally->read.table, tally->stacks, count, scan->error) < 0)
        return -1;
    scan->wanted = xcalloc(count + 1, sizeof *scan->wanted);
    for (size_t i = 0; i < count; i++)
        scan->wanted[i] = fleet_thread_matches(
            selector, stack_table_string(tally->read.table, tally->stacks[i].thread));
    return visit_all(scan, add_bucket);
}

static int shortest_uploads_first(const void *a, const void *b)
{
    return COMPARE(((const struct scanned_series *)a)->upload_ns,
                   ((const struct scanned_series *)b)->upload_ns);
}

static void find_upload_lengths(struct scan *scan)
{
    VECTOR(struct scanned_series) all = {0};
    double whole = 0, passed = 0;
    idmap_each (slot, &scan->series) {
        const struct scanned_series *series = slot->value;
        whole += series->weight;
        if (series->weight > 0)
            vector_push(&all, *series);
    }
    vector_sort(&all, shortest_uploads_first);
    vector_each (series, &all) {
        if (passed < whole * 2 / 3)
            scan->tally->usual_upload_ns = series->upload_ns;
        scan->tally->longest_upload_ns = series->upload_ns;
        passed += series->weight;
    }
    vector_free(&all);
}

static void find_instant_pause(struct scan *scan)
{
    struct instants_list list = {0};
    double whole = 0;
    idmap_each (slot, &scan->series) {
        struct scanned_series *series = slot->value;
        whole += series->weight;
        series->instants.weight = series->weight;
        if (series->is_instant && series->weight > 0) {
            scan->tally->has_instants = true;
            vector_push(&list.all, &series->instants);
        }
    }
    scan->tally->instant_pause_ns = instants_pause_ns(&list, whole);
    free((void *)list.all.items);
}

static void free_series(void *series)
{
    vector_free(&((struct scanned_series *)series)->instants.buckets);
    free(series);
}

int fleet_tally_run(struct fleet_tally *tally, struct fleet_store *store,
                    const struct series_list *list, struct error *error)
{
    const struct fleet_query *query = tally->query;
    struct scan scan = {tally, store, .error = error};
    scan.rows_by_stack =
        query->by.count && (!query->groups_only || fleet_query_names(query, LABEL_THREAD));
    steps_init(&tally->steps, tally->from_ns, tally->to_ns);
    steps_init(&tally->first_steps, tally->from_ns, tally->to_ns);
    steps_init_beside(&tally->before, &tally->steps, tally->read.from_ns, tally->from_ns);
    steps_init_beside(&tally->after, &tally->steps, tally->to_ns, tally->read.to_ns);
    vector_each (series, &list->series)
        add_series(&scan, series);
    tally->series_count = list->series.count;
    if (tally->gauge)
        add_counting_series(&scan);

    bool selects_threads =
        fleet_query_names(&(struct fleet_query){.selector = query->selector}, LABEL_THREAD);
    int status =
        selects_threads ? tally_threads(&scan) : visit_all(&scan, add_bucket) ?: load_stacks(&scan);
    find_upload_lengths(&scan);
    find_instant_pause(&scan);
    uint64_t least_ns = instants_step_ns(tally->instant_pause_ns);
    steps_finish(&tally->steps, least_ns);
    steps_finish(&tally->before, least_ns);
    steps_finish(&tally->after, least_ns);
    if (tally->gauge)
        round_averages(tally);

    vector_free(&scan.ids);
    idmap_free(&scan.series, free_series);
    intern_free(&scan.row_keys);
    free(scan.wanted);
    return status;
}

static void cover_bucket(const struct bucket *bucket, void *context)
{
    struct fleet_tally *tally = context;
    if (bucket->start_ns < tally->from_ns)
        tally->from_ns = bucket->start_ns;
    if (bucket->start_ns + bucket->width_ns > tally->to_ns)
        tally->to_ns = bucket->start_ns + bucket->width_ns;
}

int fleet_tally_widen(struct fleet_tally *tally, struct fleet_store *store,
                      const struct series_list *list, struct error *error)
{
    const uint64_t ends_ns[] = {tally->from_ns, tally->to_ns};
    VECTOR(uint64_t) ids = {0};
    vector_each (series, &list->series)
        vector_push(&ids, series->id);
    int status = 0;
    for (size_t i = 0; i < 2 && ids.count && status == 0; i++) {
        if (ends_ns[i] % tier_width_ns[TIER_COUNT - 1] == 0)
            continue;
        /* Buckets of different tiers nest, so those of the outermost moment are all that matter. */
        struct fleet_read read = tally->read;
        read.from_ns = ends_ns[i] - i;
        read.to_ns = read.from_ns + 1;
        status = store->scan(store, &read, ids.items, ids.count, cover_bucket, tally, error);
    }
    vector_free(&ids);
    return status < 0 ? -1 : tally->from_ns != ends_ns[0] || tally->to_ns != ends_ns[1];
}

void fleet_tally_free(struct fleet_tally *tally)
{
    fleet_gauge_free(tally->gauge);
    vector_free(&tally->small_indexes);
    idmap_free(&tally->stack_indexes, NULL);
    vector_free(&tally->stack_keys);
    vector_free(&tally->stack_sums);
    free(tally->stacks);
    steps_free(&tally->steps);
    steps_free(&tally->before);
    steps_free(&tally->after);
    steps_free(&tally->first_steps);
    vector_free(&tally->rows);
    idmap_free(&tally->senders, free);
}

batch_weights *fleet_tally_batches(const struct fleet_tally *tally, size_t *batch_count)
{
    uint8_t batch_of[STEPS_MAX];
    batch_weights *weights = xcalloc(tally->stack_keys.count + 1, sizeof *weights);
    *batch_count = steps_batches(&tally->steps, tally->usual_upload_ns, batch_of);
    for (size_t i = 0; i < tally->steps.all.count; i++) {
        const struct step *step = &tally->steps.all.items[i];
        for (size_t j = 0; j < step->cell_count; j++)
            weights[step->cells[j].stack][batch_of[i]] += step->cells[j].weight;
    }
    return weights;
}
