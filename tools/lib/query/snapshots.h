/* Several files that are snapshots of a gauge, such as heap profiles, give their average. */
#pragma once

#include "query/inputs.h"

/* Whether the result's metric is a gauge. */
bool snapshots_are_in(const struct query_result *result);
/* Turns the sums of a result into averages over the inputs that the query selects, if its
 * metric is a gauge. Grouping by input keeps each snapshot whole. */
void snapshots_average(struct query_result *result, const struct query *query,
                       const struct inputs *inputs);
