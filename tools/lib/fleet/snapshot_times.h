/* When the snapshots of a gauge were taken, in a form that a store can add up.
 *
 * Compaction only adds, and the sum of a day's snapshots does not say whether two senders ran side
 * by side or one after the other. So an upload of a gauge brings two hidden series for its sender.
 * Their "stack" stands for the sender's process, and they hold sums over its snapshots:
 *
 *                        samples            weight
 *     METRIC_SNAPSHOTS   their number       the lengths of their uploads, in ms
 *     METRIC_TIMES       their times        the squares of their times
 *
 * A time is that of the upload's middle, in seconds of its day, since no bucket spans two days.
 * The sums give the mean and the variance of the times, and those give the first and the last of
 * evenly spaced snapshots. This is part of what a store keeps. */
#pragma once

#include "fleet/query/gauge_timeline.h"
#include "fleet/store.h"

#define METRIC_SNAPSHOTS "__snapshots__"
#define METRIC_TIMES "__snapshot_times__"
/* On all the series of such an upload. It marks them as a gauge's, and ties them to their sender
 * whatever labels their samples add. */
#define LABEL_SENDER "__sender__"

struct snapshot_sums {
    uint64_t count, lengths_ms, times_s, squares;
};

/* A sender is a metric with the labels of an upload's name. This is the value of LABEL_SENDER if
 * the set has one, and otherwise what that value would be. */
uint64_t snapshot_sender(const struct stack_table *table, label_set_id labels);

/* `labels`, which have the metric, with LABEL_SENDER. */
label_set_id snapshot_mark(struct stack_table *table, label_set_id labels);

/* Adds the two rows for one snapshot to the profile of an upload. `labels` are marked, and
 * `process` tells apart those with equal labels. */
void snapshot_times_add(struct profile *upload_rows, label_set_id labels, const char *process,
                        uint64_t start_wall_ns, uint64_t end_wall_ns);

/* The snapshots of a bucket. Unless `timed`, only their count is known, and they are taken to be
 * spread over all of it. */
struct snapshot_run snapshot_times_read(struct snapshot_sums sums, bool timed, uint64_t start_ns,
                                        uint64_t width_ns);
