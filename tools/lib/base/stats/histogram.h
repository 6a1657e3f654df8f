/* Durations in constant memory. Each power of two is cut into 32 slices, so a quantile is within
 * 1.6% of the truth; the count, total and extremes are exact. All zeroes is an empty histogram. */
#pragma once

#include "base/text.h"

enum {
    HISTOGRAM_SLICE_BITS = 5,
    HISTOGRAM_POWERS = 64
};

struct histogram {
    uint64_t count, total_ns, min_ns, max_ns;
    uint64_t slices[HISTOGRAM_POWERS][1 << HISTOGRAM_SLICE_BITS];
};

void histogram_add(struct histogram *histogram, uint64_t duration_ns);
/* The least duration that `percent` of them do not exceed. The histogram must not be empty. */
uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent);
/* How many are from 2^power up to, but without, twice that. Power 0 holds the zeroes too. */
uint64_t histogram_bucket(const struct histogram *histogram, unsigned power);
/* A line with a bar for each power of two, from the shortest duration to the longest. */
void histogram_draw(const struct histogram *histogram, struct text *out);
