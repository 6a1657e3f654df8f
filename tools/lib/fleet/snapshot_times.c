#include "fleet/snapshot_times.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/clock.h"

#define DAY_S UINT64_C(86400)

uint64_t snapshot_sender(const struct stack_table *table, label_set_id labels)
{
    const char *stated = labels_value(table, labels, LABEL_SENDER);
    if (stated)
        return strtoull(stated, NULL, 16);
    size_t count;
    const struct label *all = labels_of(table, labels, &count);
    uint64_t sum = 0; /* so that their order does not matter */
    for (size_t i = 0; i < count; i++) {
        const char *key = stack_table_string(table, all[i].key);
        const char *value = stack_table_string(table, all[i].value);
        sum += XXH64(value, strlen(value), XXH64(key, strlen(key), 0));
    }
    return sum;
}

label_set_id snapshot_mark(struct stack_table *table, label_set_id labels)
{
    char sender[24];
    snprintf(sender, sizeof sender, "%016" PRIx64, snapshot_sender(table, labels));
    return labels_with(table, labels, LABEL_SENDER, sender);
}

void snapshot_times_add(struct profile *upload_rows, label_set_id labels, const char *process,
                        uint64_t start_wall_ns, uint64_t end_wall_ns)
{
    struct stack_table *table = upload_rows->table;
    label_set_id hidden =
        labels_with(table, NO_LABELS, LABEL_SENDER, labels_value(table, labels, LABEL_SENDER));
    uint64_t length_ns = end_wall_ns - start_wall_ns;
    uint64_t time_s = (start_wall_ns + length_ns / 2) / NS_PER_S % DAY_S;
    string_id thread = stack_table_add_string(table, process);
    vector_push(&upload_rows->rows,
                (struct profile_row){thread,
                                     EMPTY_STACK,
                                     {1, .weight = length_ns / NS_PER_MS},
                                     labels_with(table, hidden, LABEL_METRIC, METRIC_SNAPSHOTS)});
    vector_push(&upload_rows->rows,
                (struct profile_row){thread,
                                     EMPTY_STACK,
                                     {time_s, .weight = time_s * time_s},
                                     labels_with(table, hidden, LABEL_METRIC, METRIC_TIMES)});
}

struct snapshot_run snapshot_times_read(struct snapshot_sums sums, bool timed, uint64_t start_ns,
                                        uint64_t width_ns)
{
    uint64_t bucket_s = start_ns / NS_PER_S, day_s = bucket_s - bucket_s % DAY_S;
    double start_s = (double)bucket_s, width_s = (double)width_ns / NS_PER_S;
    double count = (double)sums.count;
    struct snapshot_run run = {.count = sums.count, .timed = timed};
    if (!timed) {
        run.first_s = start_s;
        run.last_s = start_s + width_s - width_s / count;
        return run;
    }
    /* n times that are g apart have the variance g²(n² - 1) / 12, and span (n - 1)g. */
    double mean = (double)sums.times_s / count;
    double variance = fmax((double)sums.squares / count - mean * mean, 0);
    double half_span_s = sqrt(3 * variance * (count - 1) / (count + 1));
    double middle_s = (double)day_s + mean;
    run.length_s = (double)sums.lengths_ms / 1000 / count;
    /* Times were rounded down, so half a length is too. */
    double lead_s = floor(run.length_s / 2);
    /* They were whole seconds, and an error in the last digit must not decide a comparison. */
    run.first_s = fmax(round(middle_s - half_span_s), start_s) - lead_s;
    run.last_s = fmin(round(middle_s + half_span_s), start_s + width_s - 1) - lead_s;
    return run;
}
