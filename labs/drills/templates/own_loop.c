// Every request computes for SIZE microseconds what could have been kept.
#include "sizes.h"

OWN void name_step(void)
{
    COMPUTE_US(WORK_US);
#if FAULTY
    COMPUTE_US(SIZE);
#endif
}
