/* Changes of regime: times in which the functions' own shares differ from the rest of a range. */
#pragma once

#include "fleet/query/tally.h"

/* The chance that steady traffic shows any. */
#define REGIME_ALPHA 0.01

/* Fills answer->regimes. The stacks must have been named. */
void change_points_find(const struct fleet_tally *tally, struct fleet_result *answer);
