/* Finds the time intervals in which one share was clearly not what it was otherwise.
 *
 * Every window of steps is tried, so the best one looks remarkable even in pure noise. The bar is
 * therefore set for all windows at once (Bonferroni), and the noise is measured from the steps
 * themselves, with their correlation. docs/reference/fleet-queries.md gives the method. */
#pragma once

#include <stddef.h>

enum {
    SHIFTS_MAX = 4,
    SHIFT_STEPS_MIN = 5,
};

/* A smaller change of share is not worth pointing at, however certain. */
#define SHIFT_MIN 0.03

struct share_step {
    double part, whole; /* weights; the whole is not 0 */
    double squared_weights;
};

struct shift {
    size_t first, end; /* steps */
    double strength;   /* the likelihood ratio, for ranking */
};

/* Returns how many it found; they do not overlap. `alpha` is the chance of any in steady traffic.
 * At least `dispersion` samples count as one independent one. */
size_t shifts_find(const struct share_step *steps, size_t count, double alpha, double dispersion,
                   struct shift found[SHIFTS_MAX]);
/* How many samples count as one, by the typical difference between neighbouring steps. */
double shifts_dispersion(const struct share_step *steps, size_t count);
