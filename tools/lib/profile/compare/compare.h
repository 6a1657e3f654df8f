/* Did it really change? Compares two sets of profiles. docs/reference/diff.md gives the method.
 *
 * Samples are not independent, so 1/sqrt(n) is only the floor of the error. The error itself is
 * taken from how far repeated runs, or the time slices of one, differ among themselves. All
 * functions and the total are tested together: the chance that any is wrongly called significant
 * is COMPARE_ALPHA. The boxes of the flame graph are a second such family. */
#pragma once

#include "profile/compare/difference.h"

#define COMPARE_ALPHA 0.01
/* One run cannot show how runs vary, so this many of its samples count as one independent one. */
#define COMPARE_ALLOWANCE 6.0

struct compared_run {
    const struct profile *profile; /* named, and with keeps_time if it has times */
    double divisor; /* of its weight, for the total: 1, its seconds or its requests; 0 if unknown */
};

struct compared_side {
    const char *name;
    VECTOR(struct compared_run) runs; /* at least one, and none is empty */
};

struct comparison_plan {
    struct compared_side before, after;
    bool same_runs;   /* the sides are two selections from the same runs */
    bool of_fleet;    /* each side is a range of time on many machines: only the words differ */
    double allowance; /* 0 for COMPARE_ALLOWANCE */
    const char *total_unit; /* as in struct difference */
};

/* Functions are matched by name, so the profiles need not share a stack table. The result points
 * at their strings and at the plan's. */
struct difference *compare(const struct comparison_plan *plan);
void difference_free(struct difference *difference);
