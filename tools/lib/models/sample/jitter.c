#include "models/sample/jitter.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"

#define REACH 0.045
#define FAR_ENOUGH 0.02

enum {
    DRAWS = 200,
    DENOMINATOR_MAX = 200
};

/* After q samples the phase has moved by q * ratio cycles. If that is nearly a whole number, the
 * samples keep to q points of the cycle; the smaller q, the worse. */
static double distance_from_simple(double ratio)
{
    double nearest = INFINITY;
    for (int q = 1; q <= DENOMINATOR_MAX; q++) {
        double cycles = q * ratio;
        if (round(cycles) > 0)
            nearest = fmin(nearest, q * fabs(cycles - round(cycles)));
    }
    return nearest;
}

uint64_t jitter_period_ns(uint64_t nominal_ns, uint64_t seed)
{
    seed *= UINT64_C(0x9e3779b97f4a7c15);
    unsigned short state[] = {seed >> 16, seed >> 32, seed >> 48};
    double best_ns = (double)nominal_ns, best_distance = -1;
    for (int draw = 0; draw < DRAWS && best_distance < FAR_ENOUGH; draw++) {
        double period_ns = round((double)nominal_ns * (1 + REACH * (2 * erand48(state) - 1)));
        double distance = fmin(distance_from_simple(period_ns / (double)nominal_ns),
                               distance_from_simple(period_ns / NS_PER_MS));
        if (distance > best_distance) {
            best_distance = distance;
            best_ns = period_ns;
        }
    }
    return (uint64_t)best_ns;
}
