/* Merges rows: those of a bucket that has closed, and those that have aged into the next tier.
 *
 * Rows are deleted and their sum is written in one transaction, so totals hold whenever the process
 * dies. There is no cursor to lose: what is left to do is whatever lies in the wrong tier. */
#include "fleet/sqlite/store.h"

enum {
    MERGE_ROWS_MAX = 2048,
    /* Work is measured in counts, of which a row costs as much as this many. */
    ROW_WORK = 200,
    STEP_WORK = 500000, /* some tens of milliseconds, for which uploads wait */
    SETTLE_S = 15,      /* after a bucket's end, most of its uploads have come */
};

struct merge {
    struct sqlite_writer *writer;
    struct bucket sum;
    struct intern places; /* of the stacks in `counts` */
    struct stack_counts counts;
    size_t rows, work;
};

struct row_ids {
    VECTOR(uint64_t) ids;
};

static void take_row(struct merge *merge, uint64_t id)
{
    struct db *db = &merge->writer->db;
    struct bucket row;
    if (!sqlite_read_bucket(db, id, &merge->writer->counts, &row))
        return;
    for (const struct stack_count *count = row.counts; count < row.counts + row.count; count++) {
        uint32_t place = intern_add(&merge->places, &count->stack, sizeof count->stack);
        if (place == merge->counts.counts.count)
            vector_push(&merge->counts.counts, (struct stack_count){.stack = count->stack});
        merge->counts.counts.items[place].samples += count->samples;
        merge->counts.counts.items[place].weight += count->weight;
    }
    merge->sum.uploads += row.uploads;
    merge->sum.losses.lost += row.losses.lost;
    merge->sum.losses.dropped += row.losses.dropped;
    if (row.worst_skew_ns > merge->sum.worst_skew_ns)
        merge->sum.worst_skew_ns = row.worst_skew_ns;
    db_run(db, "drop_bucket", DB_INT(id));
    merge->rows++;
    merge->work += ROW_WORK + row.count;
}

/* Takes the series' rows of one bucket, if there are `least` of them. True if it leaves none out.
 */
static bool take_rows(struct merge *merge, unsigned tier, uint64_t start_s, size_t least)
{
    struct row_ids rows = {0};
    size_t limit = merge->rows < MERGE_ROWS_MAX ? MERGE_ROWS_MAX - merge->rows : 1;
    db_each (row, &merge->writer->db, "rows_of", DB_INT(tier), DB_INT(start_s),
             DB_INT(merge->sum.series), DB_INT(limit))
        vector_push(&rows.ids, db_number(row, 0));
    size_t found = rows.ids.count;
    for (size_t i = 0; found >= least && i < found; i++)
        take_row(merge, rows.ids.items[i]);
    vector_free(&rows.ids);
    return found < limit;
}

static void write_sum(struct merge *merge, unsigned tier, uint64_t start_s)
{
    if (merge->rows) {
        merge->sum.start_ns = start_s * NS_PER_S;
        sqlite_counts_pack(&merge->counts, &merge->writer->bytes);
        sqlite_add_bucket(merge->writer, tier, &merge->sum);
    }
    intern_free(&merge->places);
    vector_free(&merge->counts.counts);
    *merge = (struct merge){.writer = merge->writer, .work = merge->work + ROW_WORK};
}

/* A sum over hosts gets a row from each upload, and a query should have to read only one. */
static bool settle_one(struct merge *merge, unsigned tier, uint64_t now_s)
{
    struct db *db = &merge->writer->db;
    int64_t before_s = (int64_t)now_s - SETTLE_S - (int64_t)tier_width_s(0);
    uint64_t start_s = 0;
    db_each (row, db, "next_unsettled", DB_INT(tier), DB_INT(before_s)) {
        start_s = db_number(row, 0);
        merge->sum.series = db_number(row, 1);
    }
    if (!merge->sum.series || db->failure)
        return false;
    if (take_rows(merge, tier, start_s, 2))
        db_run(db, "settle", DB_INT(tier), DB_INT(start_s), DB_INT(merge->sum.series));
    write_sum(merge, tier, start_s);
    return true;
}

/* A wide bucket is made once all of its time has aged. A late upload is added to the one there. */
static bool age_one(struct merge *merge, unsigned tier, uint64_t now_s)
{
    uint64_t oldest_s, series, wide_s = tier_width_s(tier + 1);
    if (!sqlite_next_bucket(&merge->writer->db, tier, 0, &oldest_s, &series))
        return false;
    uint64_t start_s = oldest_s - oldest_s % wide_s, end_s = start_s + wide_s;
    if (end_s + merge->writer->rules.keep_ns[tier] / NS_PER_S > now_s)
        return false;
    merge->sum.series = series;
    for (uint64_t part_s = oldest_s; part_s < end_s; part_s += tier_width_s(tier))
        take_rows(merge, tier, part_s, 1);
    take_rows(merge, tier + 1, start_s, 1);
    write_sum(merge, tier + 1, start_s);
    return true;
}

bool sqlite_merge(struct sqlite_writer *writer, uint64_t now_s)
{
    struct merge merge = {.writer = writer};
    for (unsigned tier = 0; tier < TIER_COUNT; tier++)
        while (merge.work < STEP_WORK && settle_one(&merge, tier, now_s))
            continue;
    for (unsigned tier = 0; tier + 1 < TIER_COUNT; tier++)
        while (merge.work < STEP_WORK && age_one(&merge, tier, now_s))
            continue;
    return merge.work >= STEP_WORK;
}
