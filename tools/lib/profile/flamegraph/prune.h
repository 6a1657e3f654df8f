/* Cuts a flame graph down to its widest boxes, so that a browser takes it at once. Each box that
 * stays keeps its exact width. */
#pragma once

#include "profile/compare/difference.h"

#define PRUNED_NAME "[smaller]"

/* A new profile on the same table, to be read and not added to, without times or labels. The
 * children that a box loses become one, PRUNED_NAME, which does not count towards `boxes_max`. */
struct profile *profile_prune(const struct profile *profile, size_t boxes_max);
/* Drops the boxes that are thin on both sides. The verdict and the functions stay as they are. */
void difference_prune(struct difference *difference, size_t boxes_max);
