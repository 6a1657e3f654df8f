// Now and then a request polls the clock for SIZE microseconds.
#include "sizes.h"

OWN void name_step(void)
{
    COMPUTE_US(WORK_US);
    static _Atomic int64_t next_us;
    if (is_due(&next_us, PERIOD_US)) {
#if FAULTY
        struct timespec start, now;
        clock_gettime(CLOCK_MONOTONIC, &start);
        do {
            clock_gettime(CLOCK_MONOTONIC, &now);
        } while ((now.tv_sec - start.tv_sec) * 1000000 + (now.tv_nsec - start.tv_nsec) / 1000 <
                 SIZE);
#else
        COMPUTE_US(100);
#endif
    }
}
