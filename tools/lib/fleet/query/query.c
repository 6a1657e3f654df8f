#include "fleet/query/query.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "fleet/query/change_points.h"
#include "fleet/query/functions.h"
#include "fleet/query/match.h"
#include "fleet/query/notes.h"

#define SYMBOLIZER_WAIT_NS (3 * NS_PER_S)
#define DEFAULT_RANGE_NS (15 * 60 * NS_PER_S)

enum {
    GAUGE_TRIES = 4
};

int fleet_check_deadline(uint64_t deadline_ns, struct error *error)
{
    if (!deadline_ns || clock_now_ns() < deadline_ns)
        return 0;
    return error_set(error, ETIMEDOUT,
                     "the query took longer than it may. Ask for less time or fewer series");
}

uint64_t fleet_default_from_ns(uint64_t to_ns)
{
    return to_ns > DEFAULT_RANGE_NS ? to_ns - DEFAULT_RANGE_NS : 0;
}

int fleet_check_range(const struct fleet_query *query, struct error *error)
{
    if (query->from_ns < query->to_ns && query->to_ns <= FLEET_TIME_MAX_NS)
        return 0;
    return error_usage(error, "the range from %s to %s %s", fleet_time_text(query->from_ns).text,
                       fleet_time_text(query->to_ns).text,
                       query->from_ns >= query->to_ns ? "is empty" : "ends too far in the future");
}

static void describe_profile(struct fleet_result *answer, const struct fleet_query *query)
{
    struct profile *profile = answer->profile;
    struct selector selector = *query->selector;
    struct text title = {0};
    selector.metric = (char *)answer->metric;
    selector_write(&selector, &title);
    profile->title = stack_table_keep(answer->table, title.bytes);
    profile->source = "fleet";
    profile->event = strcmp(answer->metric, METRIC_CPU) == 0 ? "cpu" : answer->metric;
    profile->weight_is_time = has_extension(answer->metric, "_nanoseconds");
    profile->weight_is_bytes = has_extension(answer->metric, "_bytes");
    profile->start_wall_ns = answer->from_ns;
    profile->end_ns = answer->to_ns - answer->from_ns;
    profile->windowed = true;
    profile->lost = answer->losses.lost + answer->losses.dropped;
    profile->notes = &answer->notes;
    text_free(&title);
}

static uint32_t add_row(struct profile *profile, struct loaded_stack stack, label_set_id labels,
                        struct tally_sum sum)
{
    struct profile_row row = {
        stack.thread, stack.stack, {.samples = sum.samples, .weight = sum.weight}, labels};
    return profile_add_amount(profile, row, 0, 0);
}

/* Slices stand for batches here, whatever their width: a comparison needs only their order. */
static void add_slices(struct profile *profile, uint32_t row, const float *weights)
{
    for (uint32_t batch = 0; batch < STEP_BATCHES_MAX; batch++)
        if (weights[batch] > 0)
            vector_push(&profile->slices.cells,
                        (struct slice_cell){batch, row, .weight = (uint64_t)weights[batch]});
}

static void fill_profile(struct profile *profile, const struct fleet_tally *tally)
{
    const struct fleet_query *query = tally->query;
    if (query->by.count && !query->groups_only) {
        vector_each (row, &tally->rows)
            add_row(profile, tally->stacks[row->stack], row->labels, row->sum);
    } else {
        size_t batch_count;
        batch_weights *batches = query->for_comparison && !tally->gauge
                                     ? fleet_tally_batches(tally, &batch_count)
                                     : NULL;
        for (size_t i = 0; i < tally->stack_sums.count; i++) {
            struct tally_sum sum = tally->stack_sums.items[i];
            if (!sum.samples && !sum.weight)
                continue;
            uint32_t row = add_row(profile, tally->stacks[i], NO_LABELS, sum);
            if (batches)
                add_slices(profile, row, batches[i]);
        }
        free(batches);
    }
    profile->uncounted = tally->gauge || (profile->total.weight && !profile->total.samples);
    /* A row's sum hides that its samples had different weights. The buckets showed more of it. */
    profile->squared_weights = 0;
    vector_each (step, &tally->steps.all)
        profile->squared_weights += step->squared_weights;
}

static int heaviest_first(const void *first, const void *second)
{
    const struct fleet_group *a = first, *b = second;
    return COMPARE(b->amount.weight, a->amount.weight) ?: COMPARE(a->labels, b->labels);
}

static void fill_groups(struct fleet_result *answer, const struct fleet_tally *tally)
{
    bool by_thread = fleet_query_names(
        &(struct fleet_query){&(struct selector){0}, .by = tally->query->by}, LABEL_THREAD);
    struct intern ids = {0};
    vector_each (row, &tally->rows) {
        uint32_t key[] = {row->labels, by_thread ? tally->stacks[row->stack].thread : 0};
        uint32_t id = intern_add(&ids, key, sizeof key);
        if (id == answer->groups.count) {
            const char *thread = stack_table_string(answer->table, key[1]);
            label_set_id labels =
                *thread ? labels_with(answer->table, key[0], LABEL_THREAD, thread) : key[0];
            vector_push(&answer->groups, (struct fleet_group){.labels = labels});
        }
        amount_add(&answer->groups.items[id].amount,
                   (struct amount){.samples = row->sum.samples, .weight = row->sum.weight});
    }
    vector_sort(&answer->groups, heaviest_first);
    intern_free(&ids);
}

static void fill_times(struct fleet_result *answer, const struct steps *steps)
{
    vector_each (step, &steps->all) {
        vector_push(&answer->points,
                    (struct fleet_point){step->start_ns, step->end_ns - step->start_ns,
                                         step->samples, step->weight, step->uploads});
        answer->to_ns = step->end_ns;
    }
    answer->from_ns = steps->all.items[0].start_ns;
}

/* Symbols that are slow to come must not cost the answer: they go on loading for next time. */
static uint64_t symbolizer_deadline_ns(uint64_t deadline_ns)
{
    uint64_t now_ns = clock_now_ns();
    uint64_t half_ns = deadline_ns > now_ns ? (deadline_ns - now_ns) / 2 : 0;
    return now_ns + (half_ns < SYMBOLIZER_WAIT_NS ? half_ns : SYMBOLIZER_WAIT_NS);
}

static int fill_answer(struct fleet_result *answer, struct fleet_tally *tally,
                       struct fleet_symbolizer *names, struct error *error)
{
    uint64_t deadline_ns = tally->read.deadline_ns;
    fleet_symbolizer_apply(names, answer->table, symbolizer_deadline_ns(deadline_ns),
                           &answer->notes);
    answer->losses = tally->losses;
    answer->is_gauge = tally->gauge;
    if (tally->gauge)
        fleet_gauge_finish(tally->gauge, &tally->steps, &answer->notes);
    fill_times(answer, &tally->steps);
    describe_profile(answer, tally->query);
    fill_profile(answer->profile, tally);
    fill_groups(answer, tally);
    fleet_notes_add(tally, answer);
    if (fleet_check_deadline(deadline_ns, error) < 0)
        return -1;
    if (!answer->profile->uncounted)
        change_points_find(tally, answer);
    if (fleet_check_deadline(deadline_ns, error) < 0)
        return -1;
    if (tally->query->top)
        fleet_functions_list(tally, answer);
    return 0;
}

/* Finds the series, and for a gauge also their factors. */
static int choose_series(struct fleet_store *store, struct fleet_tally *tally,
                         struct series_list *list, struct error *error)
{
    const char *metric = fleet_metric_of(tally->query->selector);
    struct fleet_read asked = tally->read, widened = asked;
    if (fleet_match(store, &asked, tally->query, list, error) < 0)
        return -1;
    if (!fleet_gauge_is_among(asked.table, metric, list))
        return 0;
    fleet_gauge_widen(&widened);
    list->series.count = 0;
    if (fleet_match(store, &widened, tally->query, list, error) < 0)
        return -1;
    tally->read.by_host = widened.by_host;
    if (!fleet_gauge_separate(&widened, metric, list))
        return 0;
    tally->read = widened;
    return (tally->gauge = fleet_gauge_new(store, &widened, tally->query, list, error)) ? 0 : -1;
}

/* A gauge takes two scans, and an upload or a compaction may come between them. */
static int add_up(struct fleet_store *store, struct fleet_tally *tally, struct error *error)
{
    const struct fleet_tally empty = *tally;
    for (int try = 0; try < GAUGE_TRIES; try++) {
        fleet_tally_free(tally);
        *tally = empty;
        struct series_list list = {0};
        int result = choose_series(store, tally, &list, error)
                         ?: fleet_tally_run(tally, store, &list, error);
        vector_free(&list.series);
        if (result < 0 || !tally->gauge || fleet_gauge_held_still(tally->gauge))
            return result;
    }
    notes_add(tally->read.notes, "The snapshots kept changing while they were read, so their "
                                 "average may be off. Ask again, or for a longer range.");
    return 0;
}

struct fleet_result *fleet_ask(struct fleet_store *store, struct fleet_symbolizer *names,
                               const struct fleet_query *query, struct error *error)
{
    if (fleet_check_range(query, error) < 0)
        return NULL;
    struct fleet_result *answer = xcalloc(1, sizeof *answer);
    struct stack_table *table = answer->table = stack_table_new();
    answer->profile = profile_new(table);
    answer->metric = stack_table_keep(table, fleet_metric_of(query->selector));
    struct fleet_tally tally = {
        query,
        .read = {query->from_ns, query->to_ns, fleet_query_names(query, LABEL_HOST),
                 query->deadline_ns ?: clock_now_ns() + 3600 * NS_PER_S, table, &answer->notes}};
    if (add_up(store, &tally, error) < 0 || fill_answer(answer, &tally, names, error) < 0) {
        fleet_result_free(answer);
        answer = NULL;
    }
    fleet_tally_free(&tally);
    return answer;
}

void fleet_result_free(struct fleet_result *answer)
{
    if (!answer)
        return;
    profile_free(answer->profile);
    stack_table_free(answer->table);
    vector_free(&answer->points);
    vector_free(&answer->regimes);
    vector_free(&answer->functions.rows);
    vector_free(&answer->groups);
    notes_free(&answer->notes);
    free(answer);
}
