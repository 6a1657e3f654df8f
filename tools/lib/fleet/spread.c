#include "fleet/spread.h"

#include <stdio.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/clock.h"
#include "fleet/snapshot_times.h"

enum {
    PARTS_MAX = 361,    /* an hour in buckets of 10 s, wherever it begins */
    PARTS_ALWAYS = 7,   /* a minute likewise, however large the upload */
    WORK_MAX = 4000000, /* counts in all parts. Beyond it, an upload goes to wider buckets */
    SERIES_WORK = 100,  /* a series' row costs about as much as this many counts */
};

/* There are few values, since each makes new series. Senders' timers are not exact, so 61 s is a
 * minute. */
label_set_id spread_mark(struct stack_table *table, label_set_id labels, uint64_t upload_ns)
{
    static const unsigned seconds[] = {30, 60, 120, 300, 900, 3600, 21600, 86400};
    if (!upload_ns)
        return labels_with(table, labels, LABEL_LENGTH, "0");
    if (upload_ns <= 2 * tier_width_ns[0])
        return labels;
    size_t i = 0;
    while (i + 1 < ARRAY_LENGTH(seconds) && seconds[i] * NS_PER_S < upload_ns / 10 * 9)
        i++;
    char value[16];
    snprintf(value, sizeof value, "%u", seconds[i]);
    return labels_with(table, labels, LABEL_LENGTH, value);
}

uint64_t spread_length_ns(const struct stack_table *table, label_set_id labels)
{
    return strtoull(labels_value(table, labels, LABEL_LENGTH) ?: "0", NULL, 10) * NS_PER_S;
}

bool spread_is_instant(const struct stack_table *table, label_set_id labels)
{
    return labels_value(table, labels, LABEL_LENGTH) && !spread_length_ns(table, labels);
}

static uint64_t length_ns(const struct upload *upload)
{
    return upload->end_wall_ns - upload->start_wall_ns;
}

static uint64_t middle_ns(const struct upload *upload)
{
    return upload->start_wall_ns + length_ns(upload) / 2;
}

static uint64_t bucket_of(uint64_t time_ns, unsigned tier)
{
    return time_ns - time_ns % tier_width_ns[tier];
}

static unsigned home_tier(const struct upload *upload)
{
    unsigned tier = 0;
    while (tier + 1 < TIER_COUNT && length_ns(upload) > 2 * tier_width_ns[tier])
        tier++;
    return tier;
}

uint64_t upload_home_ns(const struct upload *upload)
{
    return bucket_of(middle_ns(upload), home_tier(upload));
}

static size_t parts_max(const struct upload *upload, unsigned tier)
{
    return (length_ns(upload) + tier_width_ns[tier] - 1) / tier_width_ns[tier] + 1;
}

static size_t work_of_part(const struct upload *upload)
{
    size_t work = 1;
    vector_each (series, &upload->series)
        work += SERIES_WORK + series->counts.count;
    return work;
}

/* The finest, as long as one upload cannot make an unbounded number of rows. */
static unsigned tier_of_sums(const struct upload *upload)
{
    if (parts_max(upload, 0) <= PARTS_ALWAYS)
        return 0;
    size_t allowed = WORK_MAX / work_of_part(upload);
    allowed = allowed < PARTS_ALWAYS ? PARTS_ALWAYS : allowed > PARTS_MAX ? PARTS_MAX : allowed;
    unsigned tier = 0;
    while (tier + 1 < TIER_COUNT && parts_max(upload, tier) > allowed)
        tier++;
    return tier;
}

size_t spread_work(const struct upload *upload)
{
    return parts_max(upload, tier_of_sums(upload)) * work_of_part(upload);
}

/* A query looks for snapshots only GAUGE_PAUSE_S beyond its range. One that stands for a longer
 * time needs a wide bucket to be found. */
static unsigned tier_of_snapshot(const struct upload *upload)
{
    unsigned tier = length_ns(upload) <= GAUGE_PAUSE_S * NS_PER_S ? 0 : home_tier(upload);
    unsigned affordable = tier_of_sums(upload);
    return tier > affordable ? tier : affordable;
}

struct spread spread_begin(const struct upload *upload, const struct upload_series *series)
{
    bool is_snapshot = labels_value(upload->table, series->labels, LABEL_SENDER);
    unsigned tier = is_snapshot ? tier_of_snapshot(upload) : tier_of_sums(upload);
    struct spread spread = {
        .part = {.tier = tier},
        .parts_max = parts_max(upload, tier),
        .upload = upload,
        .is_snapshot = is_snapshot,
        .seed = series->hash,
        .next_ns = bucket_of(upload->start_wall_ns, tier),
        .last_ns = bucket_of(upload->end_wall_ns - (length_ns(upload) > 0), tier),
    };
    /* It fills one bucket of the next tier exactly, so that loses nothing of what was sent. */
    if (length_ns(upload) == tier_width_ns[1] && upload->start_wall_ns % tier_width_ns[1] == 0) {
        spread.part.tier = tier = 1;
        spread.next_ns = spread.last_ns = upload->start_wall_ns;
    }
    const char *metric = labels_value(upload->table, series->labels, LABEL_METRIC);
    bool is_hidden = strcmp(metric, METRIC_SNAPSHOTS) == 0 || strcmp(metric, METRIC_TIMES) == 0;
    if (is_snapshot && (tier || is_hidden)) {
        spread.next_ns = spread.last_ns = bucket_of(middle_ns(upload), tier);
        spread.parts_max = 1;
    }
    vector_each (count, &series->counts)
        vector_push(&spread.left, *count);
    if (series == upload->series.items)
        spread.losses_left = upload->losses;
    return spread;
}

struct fraction {
    uint64_t part, whole;
    uint64_t carry; /* what rounding has left over so far, in units of 1 / whole */
};

/* Takes that fraction out of `left`. The carry keeps rounding from adding up over many stacks. */
static uint64_t take(uint64_t *left, struct fraction *fraction)
{
    if (fraction->part == fraction->whole) {
        uint64_t all = *left;
        *left = 0;
        return all;
    }
    unsigned __int128 scaled = (unsigned __int128)*left * fraction->part + fraction->carry;
    uint64_t taken = (uint64_t)(scaled / fraction->whole);
    fraction->carry = (uint64_t)(scaled % fraction->whole);
    *left -= taken;
    return taken;
}

/* The next bucket's share of the time that is left. The carry starts at a pseudo-random value, or
 * a thousand idle hosts would all put their one sample into the same bucket. */
static struct fraction next_fraction(const struct spread *spread)
{
    const struct upload *upload = spread->upload;
    uint64_t end_ns = spread->next_ns + tier_width_ns[spread->part.tier];
    if (spread->is_snapshot || spread->next_ns == spread->last_ns)
        return (struct fraction){middle_ns(upload) < end_ns, .whole = 1};
    uint64_t from_ns =
        spread->next_ns > upload->start_wall_ns ? spread->next_ns : upload->start_wall_ns;
    uint64_t left_ns = upload->end_wall_ns - from_ns;
    return (struct fraction){end_ns - from_ns, left_ns,
                             XXH3_64bits_withSeed(&from_ns, sizeof from_ns, spread->seed) %
                                 left_ns};
}

/* Weight goes with its samples, if the upload counts any. */
static struct upload_count take_count(struct upload_count *left, struct fraction *fraction)
{
    struct upload_count taken = *left;
    uint64_t samples = left->samples;
    taken.samples = take(&left->samples, fraction);
    taken.weight = take(&left->weight,
                        samples ? &(struct fraction){taken.samples, .whole = samples} : fraction);
    return taken;
}

bool spread_next(struct spread *spread)
{
    if (spread->next_ns > spread->last_ns)
        return false;
    struct upload_part *part = &spread->part;
    struct fraction fraction = next_fraction(spread), of_losses = fraction;
    part->start_ns = spread->next_ns;
    part->counts.count = 0;
    vector_each (left, &spread->left) {
        struct upload_count taken = take_count(left, &fraction);
        if (taken.samples || taken.weight)
            vector_push(&part->counts, taken);
    }
    part->losses.lost = take(&spread->losses_left.lost, &of_losses);
    part->losses.dropped = take(&spread->losses_left.dropped, &of_losses);
    spread->next_ns += tier_width_ns[part->tier];
    return true;
}

void spread_end(struct spread *spread)
{
    vector_free(&spread->part.counts);
    vector_free(&spread->left);
}
