#pragma once

#include <stddef.h>

/* The least of the values that `fraction` of them do not exceed, or NAN if there are none. It
 * reorders them, in linear time. */
double quantile(double *values, size_t count, double fraction);
