// Many workers, with SIZE microseconds of work a request, share one CPU.
#include "sizes.h"

#if FAULTY
OWN void name_setup(void)
{
    confine_to_one_cpu();
}
#endif

OWN void name_step(void)
{
    COMPUTE_US(WORK_US);
    COMPUTE_US(SIZE);
}
