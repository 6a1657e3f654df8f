/* Student's t distribution: how far a mean strays, in standard errors that were themselves
 * estimated from a few measurements. */
#pragma once

/* The t for which |T| > t has probability `alpha`. INFINITY degrees give the normal quantile. */
double student_critical(double alpha, double degrees);
