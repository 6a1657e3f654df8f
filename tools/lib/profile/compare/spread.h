/* One side of a comparison: each quantity's share, and how much its parts disagree about that.
 *
 * The parts are its runs or, of a single run, batches of time slices. The root's share is always
 * 1, so quantity 0 stands for the total: the weight of a run, a second or a request. */
#pragma once

#include "profile/compare/compare.h"
#include "profile/compare/tree.h"

enum {
    QUANTITY_TOTAL = 0
};

struct spread {
    enum spread_source source;
    size_t parts;
    double degrees;    /* of freedom, of the variances */
    double samples;    /* Kish's effective number, or 0 if the weights are not samples */
    double bias;       /* as profile_bias. Every run may have it alike, so no spread shows it */
    double *values;    /* by quantity. The total is NAN if it is not known */
    double *variances; /* of those values */
};

/* `row_boxes` has compare_tree_add's result for each run. With `in_phases`, only what differs
 * between neighbouring slices counts as chance. */
struct spread spread_of(const struct compared_side *side, const struct compare_tree *tree,
                        uint32_t *const *row_boxes, bool in_phases);
void spread_free(struct spread *spread);
