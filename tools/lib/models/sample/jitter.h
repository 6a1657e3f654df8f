/* Chooses a sampling period that will not fall into step with the program.
 *
 * A program that repeats every millisecond, sampled every millisecond, is always caught at the same
 * point, and the profile shows one function at 100%. The kernel cannot vary the period of an event
 * that threads inherit, so one period is drawn for the whole run.
 */
#pragma once

#include <stdint.h>

/* A period whose rate is within 5% of that of `nominal_ns`, and which is far from any simple ratio
 * both to that and to 1 ms. The same seed gives the same period. */
uint64_t jitter_period_ns(uint64_t nominal_ns, uint64_t seed);
