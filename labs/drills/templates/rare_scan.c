// Now and then a request scans a table over and over, for about SIZE microseconds.
#include "sizes.h"

static uint32_t name_table[4096];

OWN void name_step(void)
{
    COMPUTE_US(WORK_US);
    static _Atomic int64_t next_us;
#if FAULTY
    long entries = is_due(&next_us, PERIOD_US) ? SIZE * 600L : 0;
#else
    long entries = is_due(&next_us, PERIOD_US) ? 4096 : 0;
#endif
    uint32_t hash = 1;
    for (long i = 0; i < entries; i++) {
        hash = (hash ^ (hash >> 9) ^ name_table[i % 4096]) * 16777619;
        KEEP(hash);
    }
}
