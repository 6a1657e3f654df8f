// Work of SIZE microseconds a request shares its one CPU with three busy processes.
#include "sizes.h"

#if FAULTY
OWN void name_neighbour(void)
{
    COMPUTE_US(20000);
}

OWN void name_setup(void)
{
    confine_to_one_cpu();
    start_processes(3, name_neighbour);
}
#endif

OWN void name_step(void)
{
    COMPUTE_US(WORK_US);
    COMPUTE_US(SIZE);
}
