/* Finds the series of a range, and reads their buckets. */
#include <errno.h>

#include "fleet/sqlite/store.h"
#include "store/catalog.h"

/* The rows of `stored` are reported as those of `asked`. */
struct wanted_series {
    uint64_t stored, asked;
};

struct scan {
    struct db *db;
    const struct fleet_read *read;
    VECTOR(struct wanted_series) wanted; /* in the order of `stored` */
    void (*visit)(const struct bucket *, void *);
    void *context;
    struct stack_counts counts;
};

bool sqlite_in_time(struct db *db, const struct fleet_read *read)
{
    if (!db->failure && read->deadline_ns && clock_now_ns() > read->deadline_ns) {
        db_fail(db, "the query takes too long. Ask for a shorter range or for fewer series");
        db->error.code = ETIMEDOUT;
    }
    return !db->failure;
}

void sqlite_list(struct db *db, const struct fleet_read *read, struct series_list *list)
{
    struct fleet_series *last = NULL;
    sqlite_in_time(db, read);
    db_each (row, db, "list", DB_INT(read->by_host), DB_INT(read->from_ns / NS_PER_S / DAY_S)) {
        if (!last || last->id != db_number(row, 0)) {
            sqlite_in_time(db, read);
            vector_push(&list->series, (struct fleet_series){db_number(row, 0), NO_LABELS});
            last = &list->series.items[list->series.count - 1];
        }
        last->labels = labels_with(read->table, last->labels, db_text(row, 1), db_text(row, 2));
    }
}

bool sqlite_read_bucket(struct db *db, uint64_t id, struct stack_counts *list,
                        struct bucket *bucket)
{
    bool sound = false;
    db_each (row, db, "bucket", DB_INT(id)) {
        bucket->uploads = db_number(row, 0);
        bucket->losses = (struct upload_losses){db_number(row, 1), db_number(row, 2)};
        bucket->worst_skew_ns = db_number(row, 3);
        const uint8_t *bytes = sqlite3_column_blob(row, 4);
        sound = sqlite_counts_unpack(bytes, (size_t)sqlite3_column_bytes(row, 4), list);
    }
    if (!sound)
        db_fail(db, "it is damaged: the counts of bucket %llu make no sense",
                (unsigned long long)id);
    bucket->counts = list->counts.items;
    bucket->count = list->counts.count;
    return !db->failure;
}

bool sqlite_next_bucket(struct db *db, unsigned tier, uint64_t from_s, uint64_t *start_s,
                        uint64_t *series)
{
    bool found = false;
    db_each (row, db, "next_start", DB_INT(tier), DB_INT(from_s)) {
        /* Any text sorts after all numbers, so a scan would find it again and again. */
        *start_s = (uint64_t)catalog_integer(db, row, 0);
        *series = db_number(row, 1);
        found = true;
    }
    return found && !db->failure;
}

/* Walks the index and the wanted series side by side, and skips to the next that is wanted. */
static void scan_start(struct scan *scan, unsigned tier, uint64_t start_s)
{
    const struct wanted_series *next = scan->wanted.items, *end = next + scan->wanted.count;
    sqlite3_stmt *rows = NULL;
    while (next < end && sqlite_in_time(scan->db, scan->read)) {
        if (!rows)
            rows = db_bind(scan->db, "rows_from",
                           DB_VALUES(DB_INT(tier), DB_INT(start_s), DB_INT(next->stored)));
        if (!db_next(scan->db, rows))
            return;
        uint64_t series = db_number(rows, 0);
        while (next < end && next->stored < series)
            next++;
        if (next == end || next->stored != series) {
            rows = NULL;
            continue;
        }
        struct bucket bucket = {next->asked, start_s * NS_PER_S, .width_ns = tier_width_ns[tier]};
        if (sqlite_read_bucket(scan->db, db_number(rows, 1), &scan->counts, &bucket))
            scan->visit(&bucket, scan->context);
    }
}

static void scan_tier(struct scan *scan, unsigned tier)
{
    uint64_t from_ns = scan->read->from_ns, series;
    uint64_t start_s = (from_ns - from_ns % tier_width_ns[tier]) / NS_PER_S;
    for (; sqlite_next_bucket(scan->db, tier, start_s, &start_s, &series) &&
           start_s * NS_PER_S < scan->read->to_ns;
         start_s++)
        scan_start(scan, tier, start_s);
}

static int by_stored(const void *first, const void *second)
{
    const struct wanted_series *a = first, *b = second;
    return COMPARE(a->stored, b->stored);
}

void sqlite_scan(struct db *db, const struct fleet_read *read, const uint64_t *series,
                 size_t series_count, void (*visit)(const struct bucket *, void *), void *context)
{
    struct scan scan = {.db = db, .read = read, .visit = visit, .context = context};
    for (size_t i = 0; i < series_count; i++) {
        vector_push(&scan.wanted, (struct wanted_series){series[i], series[i]});
        int64_t first_host = read->by_host ? 0 : db_run(db, "first_host", DB_INT(series[i]));
        if (first_host)
            vector_push(&scan.wanted, (struct wanted_series){(uint64_t)first_host, series[i]});
    }
    vector_sort(&scan.wanted, by_stored);
    for (unsigned tier = TIER_COUNT; series_count && tier-- > 0;)
        scan_tier(&scan, tier);
    vector_free(&scan.wanted);
    vector_free(&scan.counts.counts);
}
