/* annotate_subject MS [STATUS]: `churn` spends MS of CPU time in one loop, whose work is inlined,
 * and a third of that in another. The comments in capitals are how the tests find the lines. */
#include <stdio.h>
#include <stdlib.h>

#include "burn.h"

static volatile unsigned long divisor = 7;

static inline __attribute__((always_inline)) unsigned long scramble(unsigned long value,
                                                                    unsigned long by)
{
    return ((value / by) ^ (value * value) ^ 0x5555) * (value | 3); /* INLINED */
}

KEEP_APART unsigned long churn(long ms)
{
    unsigned long value = (unsigned long)ms, by = divisor;
    for (long until = cpu_time_us() + ms * 1000; cpu_time_us() < until;)
        for (int step = 0; step < 100000; step++)
            value = scramble(value, by); /* CALLER */
    for (long until = cpu_time_us() + ms * 1000 / 3; cpu_time_us() < until;)
        for (int step = 0; step < 100000; step++)
            value = (value * value + by) * value ^ (value >> 9); /* SECOND */
    return value;
}

int main(int argc, char **argv)
{
    divisor = churn(argc > 1 ? strtol(argv[1], NULL, 10) : 0);
    puts("churned");
    return argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
}
