#include "base/stats/share.h"

#include <math.h>

#define Z_95 1.959964

struct share share_estimate(double part, double whole, double samples)
{
    if (whole <= 0 || samples <= 0)
        return (struct share){.value = 0, .low = 0, .high = 1};
    return share_at(part / whole, samples, Z_95);
}

struct share share_at(double value, double samples, double z)
{
    double pull = z * z / samples;
    double centre = (value + pull / 2) / (1 + pull);
    double reach = sqrt(pull * value * (1 - value) + pull * pull / 4) / (1 + pull);
    return (struct share){value, fmax(0, centre - reach), fmin(1, centre + reach)};
}

struct share share_with_variance(double part, double whole, double variance)
{
    if (whole <= 0)
        return (struct share){.value = 0, .low = 0, .high = 1};
    double value = part / whole, reach = Z_95 * sqrt(variance) / whole;
    return (struct share){value, fmax(0, value - reach), fmin(1, value + reach)};
}

struct share share_widen(struct share share, double bias)
{
    return (struct share){share.value, fmax(0, share.low - bias), fmin(1, share.high + bias)};
}

double share_margin(struct share share)
{
    return fmax(share.value - share.low, share.high - share.value);
}
