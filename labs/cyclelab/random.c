/* SplitMix64 scrambles a counter, so any of its numbers can be had without the earlier ones. */
#include "random.h"

uint64_t random_at(uint64_t seed, uint64_t index)
{
    uint64_t value = ((seed << 32) + index) * UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
    return value ^ (value >> 31);
}

uint64_t random_next(uint64_t *state)
{
    return random_at(0, ++*state);
}
