/* Lists series and reads buckets. All shards are asked at once, and each gives all its rows or
 * none. */
#include <errno.h>

#include "base/process/thread.h"
#include "fleet/clickhouse/state.h"

enum {
    TRIES = 3
};

struct fetch {
    void (*ask)(struct fetch *fetch, struct ch_link *link);
    /* Takes one row or block, on the caller's thread. */
    void (*take)(struct fetch *fetch, struct rows *rows, void *context);
    struct ch_store *store;
    const struct fleet_read *read;
    const uint64_t *series;
    size_t series_count;

    struct ch_shard *shard;
    pthread_t thread;
    bool threaded;
    VECTOR(struct text) responses;
    int result;
    struct error error;
};

uint64_t ch_patience_ns(const struct ch_store *store, const struct fleet_read *read)
{
    uint64_t now_ns = clock_now_ns();
    uint64_t deadline_ns = read->deadline_ns ?: now_ns + 3600 * NS_PER_S;
    if (store->count == 1 || deadline_ns <= now_ns)
        return deadline_ns;
    return now_ns + (deadline_ns - now_ns) / 2;
}

/* Notes that a shard's data is missing from a response. */
static void ch_note_missing(const struct fleet_read *read, const struct ch_store *store,
                            const struct error *cause)
{
    notes_add(read->notes, "A shard is missing, with about 1 in %zu of the uploads: %s.",
              store->count, cause->message);
}

static void keep_response(struct fetch *fetch, struct ch_link *link)
{
    vector_push(&fetch->responses, link->response.body);
    link->response.body = (struct text){0};
}

static void drop_responses(struct fetch *fetch)
{
    vector_each (response, &fetch->responses)
        text_free(response);
    vector_free(&fetch->responses);
}

static void *fetch_shard(void *context)
{
    struct fetch *fetch = context;
    struct ch_link link;
    ch_connect(fetch->store, fetch->shard, &link, ch_patience_ns(fetch->store, fetch->read));
    fetch->ask(fetch, &link);
    fetch->result = ch_link_close(&link, &fetch->error);
    return NULL;
}

static void take_responses(struct fetch *fetch, void *context)
{
    vector_each (response, &fetch->responses) {
        struct rows rows = rows_of(response);
        while (rows_remain(&rows))
            fetch->take(fetch, &rows, context);
        if (rows.broken)
            fetch->result =
                error_set(&fetch->error, EAGAIN, "the answer of the shard %s is cut short",
                          fetch->shard->address.name);
    }
}

static int fetch_all(const struct fetch *model, void *context, struct error *error)
{
    size_t count = model->store->count, answered = 0;
    struct fetch *fetches = xcalloc(count, sizeof *fetches);
    for (size_t i = 0; i < count; i++) {
        fetches[i] = *model;
        fetches[i].shard = &model->store->shards[i];
        fetches[i].threaded = thread_start(&fetches[i].thread, fetch_shard, &fetches[i]) == 0;
    }
    for (struct fetch *fetch = fetches; fetch < fetches + count; fetch++) {
        if (fetch->threaded)
            pthread_join(fetch->thread, NULL);
        else
            fetch_shard(fetch);
        if (fetch->result == 0)
            take_responses(fetch, context);
        drop_responses(fetch);
        answered += fetch->result == 0;
        if (fetch->result != 0) {
            ch_note_missing(model->read, model->store, &fetch->error);
            *error = fetch->error;
        }
    }
    free(fetches);
    return answered ? 0 : -1;
}

struct listing {
    struct series_list *list;
    struct idmap listed;
    struct text name, value;
};

static void ask_series(struct fetch *fetch, struct ch_link *link)
{
    const struct fleet_read *read = fetch->read;
    ch_run(link, "series", ch_number(link, read->by_host),
           ch_number(link, read->from_ns / CH_PERIOD_NS),
           ch_number(link, read->to_ns / CH_PERIOD_NS));
    keep_response(fetch, link);
}

static void take_series(struct fetch *fetch, struct rows *rows, void *context)
{
    struct listing *listing = context;
    struct fleet_series series = {.id = rows_number(rows)};
    bool is_new = !idmap_put(&listing->listed, series.id, listing);
    size_t count = rows_length(rows);
    struct rows names = *rows;
    while (count--)
        rows_string(rows, &listing->name);
    for (count = rows_length(rows); count--;) {
        const char *value = rows_string(rows, &listing->value);
        if (is_new)
            series.labels = labels_with(fetch->read->table, series.labels,
                                        rows_string(&names, &listing->name), value);
    }
    if (is_new && !rows->broken)
        vector_push(&listing->list->series, series);
}

int ch_list_series(struct fleet_store *base, const struct fleet_read *read,
                   struct series_list *list, struct error *error)
{
    struct listing listing = {.list = list};
    struct fetch fetch = {ask_series, take_series, (struct ch_store *)base, .read = read};
    int result = fetch_all(&fetch, &listing, error);
    idmap_free(&listing.listed, NULL);
    text_free(&listing.name);
    text_free(&listing.value);
    return result;
}

static void ask_under_state(struct fetch *fetch, struct ch_link *link, const struct ch_state *state)
{
    const struct fleet_read *read = fetch->read;
    uint64_t from_s = read->from_ns / NS_PER_S;
    uint64_t to_s = read->to_ns / NS_PER_S + (read->to_ns % NS_PER_S != 0);
    struct ch_pieces pieces = {0};
    vector_each (piece, &state->pieces.list)
        if (piece->first_s < to_s &&
            piece->last_s + tier_width_ns[ch_piece_tier(piece)] / NS_PER_S > from_s)
            vector_push(&pieces.list, *piece);
    const char *from = ch_number(link, from_s), *to = ch_number(link, to_s);
    const char *column = read->by_host ? "series" : "service";
    for (size_t done = 0; done < fetch->series_count; done += CH_LIST_MAX) {
        const char *series = ch_list(link, fetch->series + done, fetch->series_count - done);
        if (pieces.list.count) {
            ch_run(link, "buckets", ch_rows_in(link, &pieces), ch_number(link, read->by_host),
                   series, from, to);
            keep_response(fetch, link);
        }
        const char *rows = ch_sql(link, "new_arrivals", ch_number(link, state->epoch),
                                  ch_format(link, "%s IN (%s)", column, series));
        ch_run(link, "fresh_buckets", column, rows, from, to);
        keep_response(fetch, link);
    }
    vector_free(&pieces.list);
}

/* A sweep removes a state before its data, and the empty state goes with the first one's data. */
static bool is_intact(struct ch_link *link, const struct ch_state *state)
{
    if (!state->generation)
        return !rows_number(ch_run(link, "generation"));
    struct ch_state again = {0};
    ch_state_read(link, state->generation, &again);
    bool same = again.attempt == state->attempt;
    ch_state_free(&again);
    return same;
}

static void ask_buckets(struct fetch *fetch, struct ch_link *link)
{
    struct ch_state state = {0};
    bool intact = false;
    for (int try = 0; try < TRIES && !intact; try++) {
        drop_responses(fetch);
        ch_state_read_current(link, &state);
        ask_under_state(fetch, link, &state);
        intact = is_intact(link, &state);
        intact &= !ch_forgive(link, CH_UNKNOWN_TABLE);
    }
    if (!intact)
        ch_fail(link, EAGAIN, "was compacted faster than it could be read");
    ch_state_free(&state);
}

struct visiting {
    void (*visit)(const struct bucket *, void *);
    void *context;
    VECTOR(struct stack_count) counts;
};

static void take_buckets(struct fetch *fetch UNUSED, struct rows *rows, void *context)
{
    enum {
        SERIES,
        TIER,
        START_S,
        LOST,
        DROPPED,
        UPLOADS,
        SKEW_NS,
        STACKS,
        SAMPLES,
        WEIGHTS,
        COLUMNS
    };
    struct visiting *visiting = context;
    struct number_array columns[COLUMNS], ends;
    size_t count = rows_block(rows, COLUMNS);
    for (size_t i = 0; i < COLUMNS; i++)
        columns[i] = i < STACKS ? rows_column(rows, count) : rows_array_column(rows, count, &ends);

    for (size_t row = 0, at = 0; row < count && !rows->broken; row++) {
        size_t end = number_array_at(ends, row), length = 0;
        rows->broken = end < at || end > columns[STACKS].count;
        if (rows->broken)
            return;
        vector_reserve(&visiting->counts, end - at + 1);
        for (; at < end; at++)
            visiting->counts.items[length++] = (struct stack_count){
                number_array_at(columns[STACKS], at), number_array_at(columns[SAMPLES], at),
                number_array_at(columns[WEIGHTS], at)};
        struct bucket bucket = {
            .series = number_array_at(columns[SERIES], row),
            .start_ns = number_array_at(columns[START_S], row) * NS_PER_S,
            .width_ns = tier_width_ns[number_array_at(columns[TIER], row) % TIER_COUNT],
            .counts = visiting->counts.items,
            .count = length,
            .losses = {number_array_at(columns[LOST], row), number_array_at(columns[DROPPED], row)},
            .uploads = number_array_at(columns[UPLOADS], row),
            .worst_skew_ns = number_array_at(columns[SKEW_NS], row)};
        visiting->visit(&bucket, visiting->context);
    }
}

int ch_scan(struct fleet_store *base, const struct fleet_read *read, const uint64_t *series,
            size_t series_count, void (*visit)(const struct bucket *, void *), void *context,
            struct error *error)
{
    struct visiting visiting = {visit, .context = context};
    struct fetch fetch = {ask_buckets, take_buckets, (struct ch_store *)base,
                          read,        series,       .series_count = series_count};
    int result = fetch_all(&fetch, &visiting, error);
    vector_free(&visiting.counts);
    return result;
}
