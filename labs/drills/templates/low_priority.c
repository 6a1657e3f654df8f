// Work of SIZE microseconds a request runs at a low priority beside a busy process.
#include "sizes.h"

#if FAULTY
OWN void name_neighbour(void)
{
    COMPUTE_US(20000);
}

OWN void name_setup(void)
{
    confine_to_one_cpu();
    start_processes(1, name_neighbour);
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 7);
}
#endif

OWN void name_step(void)
{
    COMPUTE_US(WORK_US);
    COMPUTE_US(SIZE);
}
