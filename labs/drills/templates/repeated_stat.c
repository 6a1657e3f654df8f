// A request looks for a settings file once for each of SIZE items.
#include "sizes.h"

OWN void name_step(void)
{
    COMPUTE_US(WORK_US);
    struct stat status;
#if FAULTY
    for (int i = 0; i < SIZE; i++)
        KEEP(stat("override.conf", &status));
#else
    KEEP(stat("override.conf", &status));
#endif
}
