/* The limit on series. Each server holds to it by what it has seen, and reads the others' additions
 * every minute, so several together can pass it for that long. */
#include <errno.h>

#include "fleet/clickhouse/store.h"

#define REFRESH_NS (60 * NS_PER_S)

static int read_series(struct ch_store *store, struct ch_shard *shard, struct idmap *series)
{
    struct ch_link link;
    struct error ignored; /* compaction reports a stopped shard */
    ch_connect(store, shard, &link, clock_now_ns() + 5 * NS_PER_S);
    uint64_t previous_period = clock_wall_ns() / CH_PERIOD_NS - 1;
    struct rows *rows = ch_run(&link, "series_ids", ch_number(&link, previous_period));
    while (rows_remain(rows))
        idmap_put(series, rows_number(rows), store);
    return ch_link_close(&link, &ignored);
}

void ch_refresh_series(struct ch_store *store)
{
    pthread_mutex_lock(&store->lock);
    bool due = !store->series_read_ns || clock_now_ns() - store->series_read_ns >= REFRESH_NS;
    if (due)
        store->series_read_ns = clock_now_ns();
    pthread_mutex_unlock(&store->lock);
    if (!due)
        return;

    struct idmap series = {0};
    bool complete = true;
    for (size_t i = 0; i < store->count; i++)
        complete &= read_series(store, &store->shards[i], &series) == 0;
    pthread_mutex_lock(&store->lock);
    if (!complete)
        idmap_each (slot, &store->series)
            idmap_put(&series, slot->key, store);
    idmap_free(&store->series, NULL);
    store->series = series;
    pthread_mutex_unlock(&store->lock);
}

int ch_admit_series(struct ch_store *store, const struct upload *upload, struct error *error)
{
    pthread_mutex_lock(&store->lock);
    size_t added = 0;
    vector_each (series, &upload->series)
        added += !idmap_get(&store->series, series->hash);
    bool fits = !added || store->series.count + added <= store->rules.series_max;
    if (fits)
        vector_each (series, &upload->series)
            idmap_put(&store->series, series->hash, store);
    pthread_mutex_unlock(&store->lock);
    if (fits)
        return 0;
    return error_set(error, EDQUOT,
                     "the upload would exceed the limit of %s series. Look for a label that has "
                     "many values, such as a request's id",
                     with_commas(store->rules.series_max).text);
}
