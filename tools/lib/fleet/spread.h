/* The rule of a fleet's arithmetic: an upload's counts lie evenly over the time that it covers.
 *
 * So each bucket gets the part that falls into it, and a sender that uploads once a minute fills
 * the same buckets as one that uploads every 10 s. All else is addition: compaction adds buckets
 * into wider ones, and a query adds whole buckets, over the same time for every series.
 *
 * A sample is never cut, since intervals rest on the number of samples. The parts add up to the
 * upload exactly, and each is within one sample of its share of what the earlier ones left.
 *
 * A snapshot of a gauge is a level and cannot be divided. It goes whole to the bucket of the
 * upload's middle, and the other buckets only record that the sender was there. */
#pragma once

#include "fleet/store.h"

/* Buckets do not show that their counts were spread, and a query must not claim to know when a
 * burst began within an upload. So the series of an upload of over 20 s have this label: about how
 * long it was, in seconds. It is 0 on those of an upload that states no length. */
#define LABEL_LENGTH "__length__"

/* `labels`, with LABEL_LENGTH if such an upload needs it. */
label_set_id spread_mark(struct stack_table *table, label_set_id labels, uint64_t upload_ns);
/* The value of that label, or 0. */
uint64_t spread_length_ns(const struct stack_table *table, label_set_id labels);
bool spread_is_instant(const struct stack_table *table, label_set_id labels);

/* What one bucket gets of one series. */
struct upload_part {
    unsigned tier;
    uint64_t start_ns;
    VECTOR(struct upload_count) counts;
    struct upload_losses losses;
};

/*     struct spread spread = spread_begin(upload, series);
 *     while (spread_next(&spread))
 *         keep(&spread.part);
 *     spread_end(&spread);
 */
struct spread {
    struct upload_part part;
    size_t parts_max; /* for any upload with these counts and this length, whenever it begins */

    const struct upload *upload;
    bool is_snapshot;
    uint64_t seed, next_ns, last_ns; /* the starts of the next bucket and of the last */
    VECTOR(struct upload_count) left;
    struct upload_losses losses_left;
};

/* The parts depend on the upload alone, so every try and every server makes the same. */
struct spread spread_begin(const struct upload *upload, const struct upload_series *series);
bool spread_next(struct spread *spread);
void spread_end(struct spread *spread);
/* The most that storing all its parts costs, in counts. A series' row is worth 100 of them. */
size_t spread_work(const struct upload *upload);

/* The start of the bucket of an upload's middle, in the first tier that is at least half as wide
 * as the upload. A store files the upload's key under it. */
uint64_t upload_home_ns(const struct upload *upload);
