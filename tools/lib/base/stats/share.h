/* How far a share that was estimated from samples can be trusted. */
#pragma once

struct share {
    double value;     /* from 0 to 1 */
    double low, high; /* its 95% interval */
};

/* The Wilson interval, which unlike value ± 1.96 standard errors also holds for rare functions.
 * It treats samples as independent; neighbouring ones are not quite, so read it as a floor. */
struct share share_estimate(double part, double whole, double samples);
/* The same, reaching `z` standard errors in place of 1.96. */
struct share share_at(double value, double samples, double z);
/* The normal interval of a part whose variance is known, in a whole that is exact. */
struct share share_with_variance(double part, double whole, double variance);
/* The same share, where the samples may also be biased by up to `bias` either way. */
struct share share_widen(struct share share, double bias);
/* The longer of the interval's two arms: the x of "± x". */
double share_margin(struct share share);
