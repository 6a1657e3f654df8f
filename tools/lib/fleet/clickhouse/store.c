/* Opens the shards, and sees to it that all servers agree on which is which. */
#include "fleet/clickhouse/store.h"

#include <errno.h>
#include <inttypes.h>

#include "base/embed.h"

EMBED(clickhouse_schema, "tools/lib/fleet/clickhouse/assets/schema.sql");

enum {
    SCHEMA_VERSION = 1
};

#define OPEN_TIMEOUT_NS (20 * NS_PER_S)

/* Servers that disagreed would send a retry to another shard, where it would count again.
 * Returns how many shards this one knows of. */
static size_t compare_layout(const struct ch_store *store, size_t place, struct ch_link *link)
{
    uint64_t version = rows_number(&link->rows), its_place = rows_number(&link->rows);
    struct number_array starts_s = rows_array(&link->rows);
    uint64_t created_s = rows_number(&link->rows);
    if (!ch_ok(link))
        return 0;
    store->shards[place].created_s = created_s;
    if (version != SCHEMA_VERSION)
        ch_fail(link, EINVAL, "has tables of version %" PRIu64 ", and this cst knows version %d",
                version, SCHEMA_VERSION);
    if (its_place != place || starts_s.count > store->count)
        ch_fail(link, EINVAL,
                "is number %" PRIu64 " of %zu, but was given as number %zu of %zu. "
                "Give every server the same URLs, in the same order",
                its_place + 1, starts_s.count, place + 1, store->count);
    for (size_t i = 0; i < store->count && i < starts_s.count; i++)
        if (store->shards[i].address.from_s != number_array_at(starts_s, i))
            ch_fail(link, EINVAL, "knows shard number %zu with from=%" PRIu64, i + 1,
                    number_array_at(starts_s, i));
    for (size_t i = starts_s.count; i < store->count; i++)
        if (store->shards[i].address.from_s * NS_PER_S < clock_wall_ns())
            ch_fail(link, EINVAL,
                    "is one of %zu. To add a shard, end its URL in ?from=SECONDS_SINCE_1970: a "
                    "future time, by which all servers will have been restarted with it",
                    starts_s.count);
    return starts_s.count;
}

static void check_shard(const struct ch_store *store, size_t place, struct ch_link *link)
{
    if (rows_remain(ch_run(link, "layout")) && compare_layout(store, place, link) == store->count)
        return;
    if (ch_forgive(link, CH_UNKNOWN_DATABASE) || ch_forgive(link, CH_UNKNOWN_TABLE) || ch_ok(link))
        ch_script(link, clickhouse_schema);
    struct text row = {0};
    rows_add_number(&row, SCHEMA_VERSION);
    rows_add_number(&row, place);
    rows_add_length(&row, store->count);
    for (size_t i = 0; i < store->count; i++)
        rows_add_number(&row, store->shards[i].address.from_s);
    struct ch_shard *shard = &store->shards[place];
    shard->created_s = shard->created_s ?: clock_wall_ns() / NS_PER_S;
    rows_add_number(&row, shard->created_s);
    ch_insert(link, "layout", &row);
    text_free(&row);
}

void ch_connect(struct ch_store *store, struct ch_shard *shard, struct ch_link *link,
                uint64_t deadline_ns)
{
    ch_link_open(link, &shard->address, deadline_ns);
    if (shard->checked)
        return;
    ch_override_settings(link);
    check_shard(store, (size_t)(shard - store->shards), link);
    shard->checked = ch_ok(link);
}

static void close_store(struct fleet_store *base)
{
    struct ch_store *store = (struct ch_store *)base;
    for (size_t i = 0; i < store->count; i++) {
        ch_address_free(&store->shards[i].address);
        idmap_free(&store->shards[i].defined, NULL);
    }
    idmap_free(&store->series, NULL);
    free(store->shards);
    free(store);
}

static int add_shard(struct ch_store *store, const char *url, struct error *error)
{
    struct ch_shard *shard = &store->shards[store->count++];
    pthread_mutex_init(&shard->lock, NULL);
    pthread_cond_init(&shard->batch_done, NULL);
    if (ch_address_parse(&shard->address, url, error) != 0)
        return -1;
    if (shard == store->shards && shard->address.from_s)
        return error_usage(error, "the first shard takes uploads of any time, so it has no from=");
    for (const struct ch_shard *other = store->shards; other < shard; other++)
        if (strcmp(other->address.url, shard->address.url) == 0 &&
            strcmp(other->address.database, shard->address.database) == 0)
            return error_usage(error, "the shard %s is given twice", shard->address.name);
    return 0;
}

/* A server may start while some shards are stopped. They are checked when they are first used. */
static int check_shards(struct ch_store *store, struct error *error)
{
    size_t reached = 0;
    for (size_t i = 0; i < store->count; i++) {
        struct ch_link link;
        ch_connect(store, &store->shards[i], &link, clock_now_ns() + OPEN_TIMEOUT_NS);
        if (ch_link_close(&link, error) == 0)
            reached++;
        else if (error->code != EAGAIN && error->code != ETIMEDOUT)
            return -1;
    }
    return reached ? 0 : -1;
}

struct fleet_store *fleet_store_clickhouse(const char *const *urls, size_t count,
                                           const struct fleet_rules *rules, struct error *error)
{
    struct ch_store *store = xmalloc(sizeof *store);
    *store = (struct ch_store){.base = {.put = ch_put,
                                        .compact = ch_compact,
                                        .list = ch_list_series,
                                        .scan = ch_scan,
                                        .load_stacks = ch_load_stacks,
                                        .close = close_store},
                               .rules = rules ? *rules : fleet_default_rules,
                               .shards = xcalloc(count + 1, sizeof *store->shards),
                               .lock = PTHREAD_MUTEX_INITIALIZER};
    int result = count ? 0 : error_usage(error, "a ClickHouse store needs at least one shard");
    for (size_t i = 0; i < count && result == 0; i++)
        result = add_shard(store, urls[i], error);
    if (result != 0 || check_shards(store, error) != 0) {
        close_store(&store->base);
        return NULL;
    }
    ch_refresh_series(store);
    return &store->base;
}
