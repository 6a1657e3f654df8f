#include "models/offcpu/short_sleeps.h"

#include <math.h>

enum {
    SHORTEST_CLASS_NS = 32768
};

uint32_t sleep_length_class(uint64_t duration_ns)
{
    uint32_t class = 0;
    while (class + 1 < LENGTH_CLASSES && duration_ns >= (uint64_t)SHORTEST_CLASS_NS << class)
        class += 1;
    return class;
}

/* The chance is the mean of min(length, gap between ticks) over the mean gap. */
double offcpu_sample_weight_ns(uint64_t duration_ns, uint64_t tick_ns)
{
    if (duration_ns >= tick_ns)
        return (double)duration_ns;
    double mean_gap_ns = 0.75 * (double)tick_ns, length = (double)duration_ns / (double)tick_ns;
    return length <= 0.5 ? mean_gap_ns : mean_gap_ns * length / (length - pow(length - 0.5, 2));
}
