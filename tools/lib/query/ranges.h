/* Cuts numbers into a few ranges with round edges: of equal width where the numbers are alike, and
 * 1, 2, 5, 10, ... where they span orders of magnitude, as latencies and sizes do. */
#pragma once

#include <stdbool.h>

#include "base/memory.h"

/* All zeroes has seen no number. */
struct extent {
    size_t count;
    double least, least_positive, most;
};

struct edges {
    VECTOR(double) all; /* ascending. A range has its lower edge, and lacks its upper */
};

void extent_add(struct extent *extent, double number);
/* The caller frees them. There are none if the numbers are all equal. */
struct edges ranges_over(struct extent extent);
/* The index of the lower edge of the number's range, or -1. */
ptrdiff_t ranges_find(const struct edges *edges, double number);
