// Now and then a call is retried, with pauses that double up to SIZE microseconds.
#include "sizes.h"

OWN void name_step(void)
{
    COMPUTE_US(WORK_US);
    static _Atomic int64_t next_us;
    if (is_due(&next_us, PERIOD_US)) {
#if FAULTY
        for (int divisor = 4; divisor > 0; divisor /= 2)
            SLEEP_US(SIZE / divisor);
#else
        COMPUTE_US(100);
#endif
    }
}
