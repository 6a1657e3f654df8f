/* The interval of one change: the wider of what the spread shows and what counting alone allows,
 * and beyond that, what the samplers could not see. */
#pragma once

#include "profile/compare/spread.h"

/* Quantities that are tested together. Each gets an equal part of COMPARE_ALPHA (Bonferroni). */
struct family {
    const struct spread *before, *after;
    double allowance; /* how many samples count as one */
    size_t tests;
    VECTOR(double) criticals; /* by degrees of freedom, as they are needed; at 0, the normal one */
};

/* Whether there is any ground for an interval of a share. */
bool family_can_judge(const struct family *family);
struct change family_change(struct family *family, size_t quantity);
void comparison_family_free(struct family *family);
