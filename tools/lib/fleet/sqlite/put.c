/* Adds one upload to the open transaction. It only appends rows; compaction merges them later. */
#include <errno.h>

#include "fleet/sqlite/store.h"

void sqlite_add_bucket(struct sqlite_writer *writer, unsigned tier, const struct bucket *bucket)
{
    db_run(&writer->db, "add_bucket", DB_INT(tier), DB_INT(bucket->start_ns / NS_PER_S),
           DB_INT(bucket->series), DB_INT(bucket->uploads), DB_INT(bucket->losses.lost),
           DB_INT(bucket->losses.dropped), DB_INT(bucket->worst_skew_ns),
           DB_BLOB(writer->bytes.bytes, writer->bytes.length));
}

/* A sender that states no time gets the server's, so its second try may fall into the next hour. */
static bool was_counted(struct db *db, uint64_t hour, uint64_t key)
{
    for (int64_t near = (int64_t)hour - 1; near <= (int64_t)hour + 1; near++)
        if (db_run(db, "has_key", DB_INT(near), DB_INT(key)))
            return true;
    return false;
}

static bool has_room(struct sqlite_writer *writer, const struct upload *upload)
{
    uint64_t added = 0;
    vector_each (series, &upload->series)
        added += !sqlite_has_series(writer, series);
    return !added ||
           (uint64_t)db_run(&writer->db, "series_count") + added <= writer->rules.series_max;
}

static void put_series(struct sqlite_writer *writer, const struct upload *upload,
                       const struct upload_series *series, struct bucket_place place)
{
    uint64_t start_s = place.start_ns / NS_PER_S, day = start_s / DAY_S;
    writer->counts.counts.count = 0;
    vector_each (count, &series->counts) {
        uint64_t stack = sqlite_stack_id(writer, upload, count, day);
        vector_push(&writer->counts.counts,
                    (struct stack_count){stack, count->samples, count->weight});
    }
    sqlite_counts_pack(&writer->counts, &writer->bytes);

    uint64_t skew_ns = (uint64_t)upload->skew_ns;
    struct bucket bucket = {.series = sqlite_series_entry(writer, upload, series, day).id,
                            .start_ns = place.start_ns,
                            .uploads = 1,
                            .worst_skew_ns = upload->skew_ns < 0 ? -skew_ns : skew_ns};
    if (series == upload->series.items)
        bucket.losses = upload->losses;
    sqlite_add_bucket(writer, place.tier, &bucket);

    /* A sum leaves out its first host and a scan adds that in, so a lone machine is stored once. */
    struct catalog_entry sum = sqlite_sum_entry(writer, upload, series, bucket.series, day);
    if (sum.first_host == bucket.series)
        return;
    bucket.series = sum.id;
    sqlite_add_bucket(writer, place.tier, &bucket);
    db_run(&writer->db, "unsettle", DB_INT(place.tier), DB_INT(start_s), DB_INT(sum.id));
}

int sqlite_put(struct sqlite_writer *writer, const struct upload *upload, struct error *error)
{
    struct db *db = &writer->db;
    struct bucket_place place = upload_place(upload);
    uint64_t hour = place.start_ns / NS_PER_S / HOUR_S;
    /* Half of the key will do, as it only has to differ from those of three hours. */
    uint64_t key = upload->key[0] + upload->key[1] * UINT64_C(0x9e3779b97f4a7c15);
    if (was_counted(db, hour, key))
        return 0;
    if (db_run(db, "hour_is_forgotten", DB_INT(hour)))
        return error_set(error, EINVAL,
                         "the upload is too old: the keys of its hour are no longer kept, so it "
                         "might be counted twice");
    if (!has_room(writer, upload))
        return error_set(error, EDQUOT,
                         "the upload would exceed the limit of %s series. Look for a label that "
                         "has many values, such as a request's id",
                         with_commas(writer->rules.series_max).text);
    db_run(db, "add_key", DB_INT(hour), DB_INT(key));
    db_run(db, "use_hour", DB_INT(hour), DB_INT(clock_wall_ns() / NS_PER_S / HOUR_S));
    vector_each (series, &upload->series)
        put_series(writer, upload, series, place);
    return 0;
}
