/* --fail-over: whether something grew by more than a build may. */
#pragma once

#include "profile/compare/difference.h"

/* A sentence on the first significant growth of more than `percent`, or NULL if there is none.
 * That is percent of itself for the total, and points for a share. The caller frees it. */
char *gate_breach(const struct difference *difference, double percent);
