/* For `cst annotate`'s page and sample profile. It is C and C++. `scramble` is too long for clang
 * to inline unless a profile shows that a call of it is hot, and `stir` is always inlined. */
#include <stdio.h>

#include "burn.h"

#define TWICE(step) step step
#define ROUND value = (value ^ value >> 29) * 0x9e3779b97f4a7c15UL + 1;

unsigned long scramble(unsigned long value)
{
    TWICE(TWICE(TWICE(TWICE(TWICE(ROUND)))))
    return value;
}

static inline __attribute__((always_inline)) unsigned long stir(unsigned long value)
{
    return value / (value % 1000 + 3) + value; /* </script><img src=x onerror=alert(1)> */
}

KEEP_APART unsigned long churn(unsigned long value, int turns)
{
    for (int turn = 0; turn < turns; turn++) {
        value = stir(value);
        if (value == 42)
            puts("never");
        value = scramble(value); /* the hot call */
    }
    return value;
}

int main(int argc, char **argv)
{
    unsigned long value = scramble((unsigned long)argc); /* the cold call */
    while (cpu_time_us() < 250000)
        value = churn(value, 20000 + argc);
    return value == 0 && argv[0];
}
