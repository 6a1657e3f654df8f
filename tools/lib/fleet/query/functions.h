/* The top functions of a result, with intervals that allow for what counting alone misses.
 *
 * An interval starts from the effective number of samples. If a share differs between batches of
 * steps by more than that explains, the interval is widened to fit. */
#pragma once

#include "fleet/query/tally.h"

/* Fills result->functions from result->profile. */
void fleet_functions_list(const struct fleet_tally *tally, struct fleet_result *result);
