/* A library function and an inlined one, busy in a thread named by the first argument. */
#include <stdlib.h>
#include <sys/prctl.h>

#include "burn.h"

static inline __attribute__((always_inline)) void inlined_work(void)
{
    BURN(150); /* the hot line */
}

KEEP_APART void outer_work(void)
{
    inlined_work();
}

KEEP_APART void library_work(void)
{
    for (long until_us = cpu_time_us() + 50000; cpu_time_us() < until_us;)
        for (int i = 0; i < 10000; i++)
            lrand48();
}

int main(int argc, char **argv)
{
    if (argc > 1)
        prctl(PR_SET_NAME, argv[1]);
    outer_work();
    library_work();
    return 0;
}
