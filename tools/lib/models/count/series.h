/* One quantity, measured once in each of several runs, and how sure its mean is. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

/* All zeroes is an empty series. Add with vector_push. */
struct count_series {
    VECTOR(uint64_t) values;
};

/* Rounded to a whole number; 0 if it is empty. */
uint64_t count_series_mean(const struct count_series *series);

/* The 95% confidence interval of the mean is mean - margin to mean + margin. It takes the runs to
 * be independent, and so cannot see a drift that they all share. */
struct count_spread {
    double mean, deviation, margin;
};

/* False with fewer than two values. */
bool count_series_spread(const struct count_series *series, struct count_spread *spread);

/* The t that leaves 2.5% of Student's distribution on each side. */
double student_t_95(size_t degrees_of_freedom);
