/* Several files that are snapshots of a gauge, such as heap profiles, give their average. */
#pragma once

#include "query/inputs.h"

/* Whether the answer's metric is a gauge. */
bool snapshots_are_in(const struct query_result *answer);
/* Turns the sums of an answer into averages over the inputs that the question selects, if its
 * metric is a gauge. Grouping by input keeps each snapshot whole. */
void snapshots_average(struct query_result *answer, const struct query *query,
                       const struct inputs *inputs);
