/* Change points: times in which the functions' own shares differ from the rest of a range. */
#pragma once

#include "fleet/query/tally.h"

/* The chance that steady traffic shows any. */
#define CHANGE_POINT_ALPHA 0.01

/* Fills result->change_points. The stacks must have been named. */
void change_points_find(const struct fleet_tally *tally, struct fleet_result *result);
