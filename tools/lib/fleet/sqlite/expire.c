/* Deletes what is past its time, then what only that referred to, and gives the space back. */
#include "fleet/sqlite/store.h"

enum {
    STEP_ROWS = 1000,
    SPARE_PAGES = 64,
};

struct id_batch {
    uint64_t ids[STEP_ROWS];
    size_t count;
};

static bool changed(struct db *db)
{
    return !db->failure && sqlite3_changes(db->handle) > 0;
}

static bool expire_buckets(struct db *db, int64_t ended_by_s)
{
    for (unsigned tier = 0; tier < TIER_COUNT; tier++) {
        db_run(db, "expire_buckets", DB_INT(tier),
               DB_INT(ended_by_s - (int64_t)tier_width_s(tier) + 1), DB_INT(STEP_ROWS));
        if (changed(db))
            return true;
    }
    return false;
}

/* The hour's own row stays, so that an upload which can no longer be checked is refused. */
static bool forget_keys(struct db *db, uint64_t now_s)
{
    int64_t before = (int64_t)(now_s / HOUR_S) - KEY_DAYS * INT64_C(24), hour = -1;
    db_each (row, db, "stale_hour", DB_INT(before))
        hour = (int64_t)db_number(row, 0);
    if (hour < 0)
        return false;
    db_run(db, "forget_keys", DB_INT(hour), DB_INT(STEP_ROWS));
    db_run(db, "forget_hour", DB_INT(hour));
    return true;
}

static uint64_t first_day_in_use(struct db *db)
{
    uint64_t first_s = INT64_MAX, start_s, series;
    for (unsigned tier = 0; tier < TIER_COUNT; tier++)
        if (sqlite_next_bucket(db, tier, 0, &start_s, &series) && start_s < first_s)
            first_s = start_s;
    return first_s / DAY_S;
}

/* Deletes each of `rows` from a table and from the one that holds its parts. Gives their number. */
static size_t drop_each(struct db *db, sqlite3_stmt *rows, const char *drop, const char *drop_parts)
{
    struct id_batch batch = {.count = 0};
    while (db_next(db, rows))
        batch.ids[batch.count++] = db_number(rows, 0);
    for (size_t i = 0; i < batch.count; i++) {
        db_run(db, drop, DB_INT(batch.ids[i]));
        db_run(db, drop_parts, DB_INT(batch.ids[i]));
    }
    return batch.count;
}

static bool sweep_series(struct db *db, bool by_host, uint64_t day)
{
    sqlite3_stmt *rows =
        db_bind(db, "old_series", DB_VALUES(DB_INT(by_host), DB_INT(day), DB_INT(STEP_ROWS)));
    size_t dropped = drop_each(db, rows, "drop_series", "drop_labels");
    if (dropped && by_host)
        db_run(db, "count_series", DB_INT(-(int64_t)dropped));
    return dropped > 0;
}

static bool sweep_frames(struct db *db, uint64_t day)
{
    sqlite3_stmt *rows = db_bind(db, "old_frames", DB_VALUES(DB_INT(day), DB_INT(STEP_ROWS)));
    return drop_each(db, rows, "drop_frame", "drop_lines") > 0;
}

static bool sweep(struct db *db, const char *statement, uint64_t day)
{
    db_run(db, statement, DB_INT(day), DB_INT(STEP_ROWS));
    return changed(db);
}

/* A table's turn comes when those that refer to it are done, so no row is ever left dangling. */
static bool sweep_catalog(struct db *db)
{
    uint64_t day = first_day_in_use(db);
    bool swept = sweep_series(db, true, day) || sweep_series(db, false, day) ||
                 sweep(db, "sweep_stacks", day) || sweep_frames(db, day) ||
                 sweep(db, "sweep_modules", day) || sweep(db, "sweep_names", day);
    if (swept)
        db_run(db, "count_sweep");
    return swept;
}

/* A few free pages stay, since new uploads will soon want them. */
static bool shrink(struct db *db)
{
    int64_t free_pages = db_run(db, "free_pages");
    if (free_pages <= SPARE_PAGES + db_run(db, "pages") / 32)
        return false;
    db_run(db, "shrink");
    return db_run(db, "free_pages") < free_pages;
}

bool sqlite_expire(struct sqlite_writer *writer, uint64_t now_s)
{
    struct db *db = &writer->db;
    int64_t retention_s = (int64_t)(writer->rules.keep_ns[TIER_COUNT - 1] / NS_PER_S);
    return expire_buckets(db, (int64_t)now_s - retention_s) || forget_keys(db, now_s) ||
           sweep_catalog(db) || shrink(db);
}
