/* SplitMix64: random numbers that are the same on every machine. */
#pragma once

#include <stdint.h>

/* Depends only on its arguments, not on which thread asks when. */
uint64_t random_at(uint64_t seed, uint64_t index);
/* The next number of the sequence that `*state` stands for. */
uint64_t random_next(uint64_t *state);
