/* Gives disk space back. States go before their data, so a reader that finds its state still there
 * after it has read knows that nothing was missing. */
#include "fleet/clickhouse/state.h"

enum {
    GRACE_S = 120, /* for queries that began under an earlier state */
};

struct horizon {
    struct ch_state state; /* the oldest that stays */
    uint64_t period;       /* earlier ones have expired */
};

static bool is_needed(const struct ch_state *oldest, uint64_t id)
{
    vector_each (piece, &oldest->pieces.list)
        if (piece->id == id)
            return true;
    return id >> CH_ATTEMPT_BITS > oldest->generation;
}

static bool is_garbage(const struct horizon *horizon, const char *table, uint64_t partition,
                       uint64_t today)
{
    if (strcmp(table, "buckets") == 0)
        return !is_needed(&horizon->state, partition);
    if (strcmp(table, "arrivals") == 0)
        return partition < horizon->state.epoch;
    if (strcmp(table, "drafts") == 0)
        return partition < horizon->state.generation;
    if (strcmp(table, "seen") == 0)
        return partition + CH_KEY_DAYS < today;
    if (strcmp(table, "series") == 0 || strcmp(table, "stacks") == 0 ||
        strcmp(table, "frames") == 0)
        return partition < horizon->period;
    return false;
}

static void send_all(struct ch_link *link, struct text *statements)
{
    ch_script(link, text_string(statements));
    text_free(statements);
}

/* Returns the generation that was current when the grace began. */
static uint64_t drop_states(struct ch_link *link, uint64_t now_s)
{
    struct rows *rows = ch_run(link, "states_before", ch_number(link, now_s - GRACE_S));
    uint64_t oldest_kept = rows_remain(rows) ? rows_number(rows) : 0;
    struct text drops = {0};
    while (rows_remain(rows))
        text_printf(&drops, "%s;\n",
                    ch_sql(link, "drop_state", ch_number(link, rows_number(rows))));
    send_all(link, &drops);
    return oldest_kept;
}

static void drop_partitions(struct ch_link *link, const struct horizon *horizon)
{
    struct text drops = {0}, name = {0};
    for (struct rows *rows = ch_run(link, "partitions"); rows_remain(rows);) {
        const char *table = rows_string(rows, &name);
        uint64_t partition = rows_number(rows), today = rows_number(rows);
        if (is_garbage(horizon, table, partition, today))
            text_printf(&drops, "%s;\n",
                        ch_sql(link, "drop_partition", table, ch_number(link, partition)));
    }
    text_free(&name);
    send_all(link, &drops);
}

void ch_sweep(struct ch_link *link, const struct fleet_rules *rules, uint64_t now_wall_ns)
{
    struct horizon horizon = {0};
    ch_state_read(link, drop_states(link, now_wall_ns / NS_PER_S), &horizon.state);
    uint64_t keep_ns = rules->keep_ns[TIER_COUNT - 1];
    horizon.period = now_wall_ns > keep_ns ? (now_wall_ns - keep_ns) / CH_PERIOD_NS : 0;
    vector_each (piece, &horizon.state.pieces.list)
        if (piece->first_s * NS_PER_S / CH_PERIOD_NS < horizon.period)
            horizon.period = piece->first_s * NS_PER_S / CH_PERIOD_NS;
    if (horizon.state.generation)
        drop_partitions(link, &horizon);
    ch_forgive(link, CH_UNKNOWN_TABLE); /* another server is sweeping too, and is further on */
    ch_state_free(&horizon.state);
}
